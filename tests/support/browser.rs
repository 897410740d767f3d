//! Headless Chromium, driven by WebDriver.

use std::net::TcpStream;
use std::os::unix::fs::MetadataExt;
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

use super::{Running, eventually, free_port};

pub struct Browser {
    session: String,
    _driver: Running,
    dir: TempDir,
}

impl Browser {
    pub fn start() -> Self {
        let (port, dir) = (free_port(), tempfile::tempdir().unwrap());
        let mut command = Command::new("chromedriver");
        command.arg(format!("--port={port}"));
        let driver = Running::server(command, dir.path());
        let driver = driver.expect("`scripts/setup --clients` installs the browser");
        eventually("the driver listens", || TcpStream::connect(("127.0.0.1", port)).is_ok());

        let flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-sync --no-proxy-server \
            --disable-background-networking --disable-component-update --window-size=1200,960";
        let is_root = dir.path().metadata().unwrap().uid() == 0;
        let args = Vec::from_iter(flags.split(' ').chain(is_root.then_some("--no-sandbox")));
        let options = json!({"args": args, "prefs": {"download.default_directory": dir.path()}});
        let session = format!("http://127.0.0.1:{port}/session");
        let mut browser = Self { session, _driver: driver, dir };
        let wish = json!({"capabilities": {"alwaysMatch": {"goog:chromeOptions": options}}});
        let id = browser.call("POST", "", wish)["sessionId"].take();
        browser.session += &format!("/{}", id.as_str().unwrap());
        browser
    }

    pub fn open(&self, url: &str) {
        self.call("POST", "/url", json!({"url": url}));
    }

    /// In `code`, `$` and `$$` find one and all elements.
    pub fn eval(&self, code: &str) -> Value {
        let find =
            "const $$ = (css) => [...document.querySelectorAll(css)], $ = (css) => $$(css)[0];";
        let script = format!("{find} return {code}");
        self.call("POST", "/execute/sync", json!({"script": script, "args": []}))
    }

    /// Until an element's text holds `part`.
    pub fn wait(&self, css: &str, part: &str) {
        let code =
            format!("$$({}).some((own) => own.textContent.includes({}))", json!(css), json!(part));
        eventually(&code, || self.eval(&code) == true);
    }

    pub fn click(&self, css: &str) {
        let element = self.element(css);
        let id = element.as_object().unwrap().values().next().unwrap().as_str().unwrap();
        self.call("POST", &format!("/element/{id}/click"), json!({}));
    }

    /// Into whatever has the focus. A line end is Enter.
    pub fn press(&self, keys: &str) {
        let stroke = |key| ["keyDown", "keyUp"].map(|way| json!({"type": way, "value": key}));
        let keys = keys.replace('\n', "\u{e007}").replace('\t', "\u{e004}");
        self.act("key", keys.chars().flat_map(stroke).collect());
    }

    /// From an element's middle, so many pixels to the right.
    pub fn drag(&self, css: &str, x: i32) {
        let to = |x| json!({"type": "pointerMove", "origin": self.element(css), "x": x, "y": 0});
        let button = |way| json!({"type": way, "button": 0});
        self.act("pointer", vec![to(0), button("pointerDown"), to(x), button("pointerUp")]);
    }

    pub fn downloaded(&self, name: &str) -> String {
        let path = self.dir.path().join(name);
        eventually(name, || path.metadata().is_ok_and(|file| file.len() > 0));
        std::fs::read_to_string(path).unwrap()
    }

    /// Into the folder that `SCREENSHOTS` names, if any.
    pub fn photograph(&self, name: &str) {
        if let Ok(dir) = std::env::var("SCREENSHOTS") {
            let image = self.call("GET", "/screenshot", Value::Null);
            let image =
                base64::Engine::decode(&base64::prelude::BASE64_STANDARD, image.as_str().unwrap());
            std::fs::write(format!("{dir}/{name}.png"), image.unwrap()).unwrap();
        }
    }

    fn element(&self, css: &str) -> Value {
        self.wait(css, "");
        self.eval(&format!("$({})", json!(css)))
    }

    fn act(&self, device: &str, actions: Vec<Value>) {
        let actions = json!({"actions": [{"type": device, "id": device, "actions": actions}]});
        self.call("POST", "/actions", actions);
    }

    fn call(&self, method: &str, path: &str, body: Value) -> Value {
        let client = reqwest::blocking::Client::builder().no_proxy().timeout(None).build().unwrap();
        let request = client.request(method.parse().unwrap(), format!("{}{path}", self.session));
        let response = request
            .body(if method == "POST" { body.to_string() } else { String::new() })
            .send()
            .unwrap();
        let (status, mut answer) =
            (response.status(), serde_json::from_reader::<_, Value>(response).unwrap());
        assert!(status.is_success() || std::thread::panicking(), "{body}: {answer}");
        answer["value"].take()
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{}", self.eval("document.body.innerText").as_str().unwrap_or_default());
        }
        self.call("DELETE", "", Value::Null);
    }
}
