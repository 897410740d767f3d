//! A running explorer, and a store worth exploring.

use std::net::TcpStream;

use reqwest::blocking::{Client, RequestBuilder};
use serde_json::Value;

use super::{CRAWL, Desk, NOTICE, Running, event, eventually, free_port};

/// What would run, if crawled text were taken for HTML.
pub const MARKUP: &str = "<img src=x onerror=window.hit=1><script>window.hit=1</script>";

const URDU: [&str; 4] = [
    "اتوار کو بازار جلدی کھلتا ہے۔",
    "پانی پینے سے پہلے اسے ابال لیں۔",
    "اسکول میں 240 طلبہ اور نو اساتذہ ہیں۔",
    "ڈاکٹر مہینے میں دو بار گاؤں آتے ہیں۔",
];

pub struct Site {
    pub url: String,
    _process: Running,
}

/// The example crawl and a notice in Urdu too, with markup in a pair, a URL and a reject.
pub fn explored() -> Desk {
    let (desk, day) = (Desk::new(), "2026-06-05");
    let english = format!(
        "{}\nNever type {MARKUP} into the search box of the village website.",
        NOTICE[0].join("\n")
    );
    let urdu =
        format!("{}\nگاؤں کی ویب سائٹ کے تلاش کے خانے میں کبھی {MARKUP} نہ لکھیں۔", URDU.join("\n"));
    let french = format!(
        "{MARKUP} Le marché ouvre tôt le dimanche, et le médecin vient au village deux fois par mois."
    );
    let pages = [
        event("https://notice.example/en", "en", day, &english),
        event("javascript:window.hit=1", "ur", day, &urdu),
        event("https://avis.example/<b>", "fr", day, &french),
    ];
    desk.pipe(&(CRAWL.to_owned() + &pages.concat()), "mine - --langs en,hi,ta,sw,ur");
    desk
}

impl Site {
    /// `line` ends in the option that takes the port.
    pub fn start(desk: &Desk, line: &str) -> Self {
        let port = free_port();
        let mut process = desk.start(&format!("{line} {port}"));
        eventually("it listens", || {
            process.assert_alive();
            TcpStream::connect(("127.0.0.1", port)).is_ok()
        });
        Self { url: format!("http://127.0.0.1:{port}"), _process: process }
    }

    /// `line` is like `GET /api/stats`.
    pub fn request(&self, line: &str) -> RequestBuilder {
        let (method, path) = line.split_once(' ').unwrap();
        let client = Client::builder().no_proxy().timeout(None).build().unwrap();
        client.request(method.parse().unwrap(), format!("{}{path}", self.url))
    }

    /// Expects success.
    pub fn text(&self, line: &str, body: &Value) -> String {
        let response = self.request(line).body(body.to_string()).send().unwrap();
        let (status, text) = (response.status(), response.text().unwrap());
        assert_eq!(status, 200, "{line}: {text}");
        text
    }

    pub fn get(&self, path: &str) -> Value {
        serde_json::from_str(&self.text(&format!("GET {path}"), &Value::Null)).unwrap()
    }

    /// All pages of a list.
    pub fn list(&self, path: &str) -> Vec<Value> {
        let (mut page, mut all) = (self.get(path), Vec::new());
        loop {
            all.append(page["items"].as_array_mut().unwrap());
            let Some(cursor) = page["next"].as_str() else { return all };
            page = self.get(&format!("{path}&cursor={cursor}"));
        }
    }
}
