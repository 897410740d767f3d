//! Translation at an OpenAI-compatible endpoint. The server is scripted, to inject its faults.

use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use tiny_http::{Header, Response, Server};

use crate::support::*;

pub const KEY: &str = "sk-not-for-logs";
const FERRY: [&str; 2] =
    ["The ferry stops when the river rises.", "Die Fähre hält, wenn der Fluss steigt."];

type Seen = Arc<Mutex<Vec<Value>>>;

/// `answer` gets a request's text, and how often that has come before. Gives the URL.
pub fn serve(answer: fn(&str, usize) -> (u16, String)) -> (String, Seen) {
    let (server, seen) = (Server::http("127.0.0.1:0").unwrap(), Seen::default());
    let (url, all) = (format!("http://{}/v1", server.server_addr()), seen.clone());
    std::thread::spawn(move || {
        for mut request in server.incoming_requests() {
            let body: Value = serde_json::from_reader(request.as_reader()).unwrap();
            let has_key = request.headers().iter().any(|own| own.value == format!("Bearer {KEY}"));
            let mut all = all.lock().unwrap();
            let text =
                body["messages"].as_array().unwrap().last().unwrap()["content"].as_str().unwrap();
            let (status, reply) = match has_key && request.url() == "/v1/chat/completions" {
                true => answer(text, all.iter().filter(|own| **own == body).count()),
                false => (401, json!({"error": {"message": "wrong key"}}).to_string()),
            };
            all.push(body);
            let wait = Header::from_bytes("Retry-After", "0").unwrap();
            _ = request
                .respond(Response::from_string(reply).with_status_code(status).with_header(wait));
        }
    });
    (url, seen)
}

pub fn completion(text: &str, reason: &str) -> (u16, String) {
    (200, json!({"choices": [{"message": {"content": text}, "finish_reason": reason}]}).to_string())
}

fn pipeline(url: &str) -> String {
    format!(
        "[endpoints.local]\nurl = '{url}'\nmodel = 'big-model'\nkey = '${{KEY}}'\nbody = {{ user = 'me' }}\n\
        [sources.in]\nfrom = 'in.jsonl'\nkinds = 'document'\n\
        [stages.translate]\nplugin = 'translate'\ninputs = 'in'\nsettings = {{ model = 'local', from = 'en', to = 'de' }}\n\
        [sinks.out]\ninputs = 'translate'\nto = 'out.jsonl'\n"
    )
}

#[test]
fn outages_are_waited_out_and_bad_answers_get_their_reason() {
    let (url, seen) =
        serve(|text, before| match (text.split(' ').nth(1).unwrap_or_default(), before) {
            ("ferry", 0) => (429, String::new()),
            ("ferry", 1) => (500, String::new()),
            ("ferry", 2) => (200, "{\"choices\": [".into()),
            ("poison", _) => (500, String::new()),
            ("refused", _) => (400, json!({"error": format!("not with {KEY}")}).to_string()),
            ("endless", _) => completion("Und", "length"),
            ("empty", _) => completion("", "stop"),
            ("copied", _) => completion(text, "stop"),
            ("looping", _) => completion("Das geht und geht und geht und geht und geht.", "stop"),
            ("foreign", _) => completion("नदी में पानी बढ़ने पर नाव नहीं चलती।", "stop"),
            _ => completion(&format!("Easy.</think>\nIn German:\n\n\"{}\"", FERRY[1]), "stop"),
        });
    let faults = ["poison", "refused", "endless", "empty", "copied", "looping", "foreign", "1984"];
    let texts = faults.map(|word| format!("The {word} sentence stands here."));
    let input = documents(texts.iter().map(String::as_str).chain([FERRY[0]]));
    let desk = Desk::new().env("KEY", KEY).with("in.jsonl", input).with("p.toml", pipeline(&url));
    let log = desk.ok("run p.toml").stderr;

    let made = records(&desk.read("out.jsonl"));
    assert_eq!(
        (field(&made, "text"), &made[0]["models"]),
        (vec![FERRY[1].to_owned()], &json!(["big-model"]))
    );
    let reasons =
        ["declined", "declined", "loop", "empty", "copy", "loop", "wrong_language", "lost_number"];
    assert_eq!(field(&desk.rejects(), "reason"), reasons);
    assert!(!format!("{log} {:?}", desk.rejects()).contains(KEY));
    let first = &seen.lock().unwrap()[0];
    assert_eq!([&first["model"], &first["user"]], ["big-model", "me"]);
    assert_has(
        first["messages"][0]["content"].as_str().unwrap(),
        "from English (eng_Latn) into German",
    );
}

#[test]
fn a_wrong_key_stops_the_run_and_loses_nothing() {
    let (url, _) = serve(|_, _| completion(FERRY[1], "stop"));
    let desk = Desk::new().with("in.jsonl", documents([FERRY[0]])).with("p.toml", pipeline(&url));
    let desk = desk.env("KEY", "another");
    assert_has(&desk.fails("run p.toml"), "401 Unauthorized wrong key");
    let desk = desk.env("KEY", KEY).env("SANGAM_API_KEY", KEY);
    desk.ok("run p.toml");
    assert_eq!(field(&records(&desk.read("out.jsonl")), "text"), [FERRY[1]]);

    let apply = format!("apply translate --endpoint {url}/ --set model=any --set to=de");
    assert_eq!(field(&desk.pipe(&documents([FERRY[0]]), &apply).records(), "text"), [FERRY[1]]);
}
