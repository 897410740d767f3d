//! A real Qdrant server on a port of its own.

use std::net::TcpStream;
use std::process::Command;
use std::time::Duration;

use tempfile::TempDir;

use super::{Running, eventually, free_port};

pub struct Qdrant {
    program: String,
    port: u16,
    dir: TempDir,
    process: Option<Running>,
}

impl Qdrant {
    pub fn start(program: String) -> Self {
        let mut qdrant =
            Self { program, port: free_port(), dir: tempfile::tempdir().unwrap(), process: None };
        qdrant.resume();
        qdrant
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    /// By `kill -9`, and for longer than a host's turn at the store lasts.
    pub fn restart(&mut self) {
        self.process = None;
        std::thread::sleep(Duration::from_secs(12));
        self.resume();
    }

    fn resume(&mut self) {
        let mut qdrant = Command::new(&self.program);
        qdrant
            .arg("--disable-telemetry")
            .env("QDRANT__SERVICE__HOST", "127.0.0.1")
            .env("QDRANT__SERVICE__HTTP_PORT", free_port().to_string())
            .env("QDRANT__SERVICE__GRPC_PORT", self.port.to_string());
        self.process = Some(Running::server(qdrant, self.dir.path()).expect("QDRANT_BIN runs"));
        eventually("Qdrant listens", || TcpStream::connect(("127.0.0.1", self.port)).is_ok());
    }
}
