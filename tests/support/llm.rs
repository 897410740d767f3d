//! OpenAI-compatible servers: llama.cpp with a tiny model, and a scripted one for faults.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Command;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::{Value, json};
use tempfile::TempDir;

use super::{Running, eventually, free_port};

/// What the scripted server asks for.
pub const KEY: &str = "sk-not-for-logs";

pub struct Llm {
    pub url: String,
    _process: (Running, TempDir),
}

pub struct Scripted {
    pub url: String,
    requests: Arc<Mutex<Vec<Value>>>,
}

pub enum Reply {
    /// It says that this cost 50 tokens.
    Text(String),
    Truncated,
    /// A status, a body, and the seconds of `Retry-After`.
    Raw(u16, String, u32),
    /// No answer for a minute.
    Stall,
    /// Half an answer.
    Cut,
}

type Script = dyn Fn(&Value, usize) -> Reply + Send + Sync;

impl Llm {
    pub fn start() -> Self {
        let (tools, dir, port) = (
            sangam_models::tools_dir().unwrap().join("llm"),
            tempfile::tempdir().unwrap(),
            free_port(),
        );
        let mut server = Command::new(tools.join("bin/llama-server"));
        server.arg("--model").arg(tools.join("small.gguf"));
        server.args([
            "--host",
            "127.0.0.1",
            "--port",
            &port.to_string(),
            "--ctx-size",
            "8192",
            "--threads",
            "1",
        ]);
        let process =
            Running::server(server, dir.path()).expect("`scripts/setup --llm` installs llama.cpp");
        let url = format!("http://127.0.0.1:{port}/v1");
        eventually("llama.cpp listens", || TcpStream::connect(("127.0.0.1", port)).is_ok());
        Self { url, _process: (process, dir) }
    }
}

impl Scripted {
    /// `script` gets each request, and how often the same has come before.
    pub fn start(script: impl Fn(&Value, usize) -> Reply + Send + Sync + 'static) -> Self {
        let (listener, script) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(script));
        let server = Self {
            url: format!("http://{}/v1", listener.local_addr().unwrap()),
            requests: Arc::default(),
        };
        let requests = server.requests.clone();
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let (script, requests) = (script.clone(), requests.clone());
                std::thread::spawn(move || serve(&stream, &*script, &requests));
            }
        });
        server
    }

    pub fn requests(&self) -> Vec<Value> {
        self.requests.lock().unwrap().clone()
    }

    /// The last message of a request.
    pub fn text(request: &Value) -> &str {
        request["messages"].as_array().unwrap().last().unwrap()["content"].as_str().unwrap()
    }
}

fn serve(mut stream: &TcpStream, script: &Script, requests: &Mutex<Vec<Value>>) -> Option<()> {
    let mut input = BufReader::new(stream);
    let head = Vec::from_iter(
        input.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()),
    );
    let length =
        head.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok())?;
    let request: Value = serde_json::from_reader(input.take(length)).ok()?;
    let mut all = requests.lock().unwrap();
    let before = all.iter().filter(|own| **own == request).count();
    all.push(request.clone());
    drop(all);

    let completion = |text: &str, reason: &str| {
        json!({"choices": [{"message": {"content": text}, "finish_reason": reason}], "usage": {"total_tokens": 50}}).to_string()
    };
    let is_welcome = head[0].starts_with("POST /v1/chat/completions ")
        && head.contains(&format!("authorization: Bearer {KEY}"));
    let refusal = Reply::Raw(401, json!({"error": {"message": "wrong key"}}).to_string(), 0);
    let (status, body, wait, missing) =
        match if is_welcome { script(&request, before) } else { refusal } {
            Reply::Text(text) => (200, completion(&text, "stop"), 0, 0),
            Reply::Truncated => (200, completion("Und", "length"), 0, 0),
            Reply::Raw(status, body, wait) => (status, body, wait, 0),
            Reply::Cut => (200, "{\"choices\"".into(), 0, 100),
            Reply::Stall => {
                std::thread::sleep(Duration::from_secs(60));
                return None;
            }
        };
    let length = body.len() + missing;
    write!(stream, "HTTP/1.1 {status} X\r\nConnection: close\r\nRetry-After: {wait}\r\nContent-Length: {length}\r\n\r\n{body}").ok()
}
