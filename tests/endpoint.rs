//! Translation at an OpenAI-compatible endpoint. The server is scripted, to inject its faults.

use serde_json::json;

use crate::support::*;

const FERRY: [&str; 2] =
    ["The ferry stops when the river rises.", "Die Fähre hält, wenn der Fluss steigt."];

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
    let server = Scripted::start(|request, before| {
        let text = Scripted::text(request);
        match (text.split(' ').nth(1).unwrap_or_default(), before) {
            ("ferry", 0) => Reply::Raw(429, String::new(), 0),
            ("poison", _) => Reply::Raw(500, String::new(), 0),
            ("refused", _) => {
                Reply::Raw(400, json!({"error": format!("not with {KEY}")}).to_string(), 0)
            }
            ("endless", _) => Reply::Truncated,
            ("empty", _) => Reply::Text(String::new()),
            ("copied", _) => Reply::Text(text.into()),
            ("looping", _) => Reply::Text("Das geht und geht und geht und geht und geht.".into()),
            ("foreign", _) => Reply::Text("नदी में पानी बढ़ने पर नाव नहीं चलती।".into()),
            _ => Reply::Text(format!("Easy.</think>\nIn German:\n\n\"{}\"", FERRY[1])),
        }
    });
    let url = &server.url;
    let faults = ["poison", "refused", "endless", "empty", "copied", "looping", "foreign", "1984"];
    let texts = faults.map(|word| format!("The {word} sentence stands here."));
    let input = documents(texts.iter().map(String::as_str).chain([FERRY[0]]));
    let desk = Desk::new().env("KEY", KEY).with("in.jsonl", input).with("p.toml", pipeline(url));
    let proxy = Scripted::start(|_, _| Reply::Raw(401, String::new(), 0));
    let desk = desk.env("HTTP_PROXY", &proxy.url).env("NO_PROXY", "").env("no_proxy", "");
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
    let first = &server.requests().into_iter().find(|own| own["messages"][1].is_object()).unwrap();
    assert_eq!([&first["model"], &first["user"]], ["big-model", "me"]);
    assert_has(
        first["messages"][0]["content"].as_str().unwrap(),
        "from English (eng_Latn) into German",
    );
}

#[test]
fn a_wrong_key_stops_the_run_and_loses_nothing() {
    let url = &Scripted::start(|_, _| Reply::Text(FERRY[1].into())).url;
    let desk = Desk::new().with("in.jsonl", documents([FERRY[0]])).with("p.toml", pipeline(url));
    let desk = desk.env("KEY", "another");
    assert_has(&desk.fails("run p.toml"), "401 Unauthorized wrong key");
    let desk = desk.env("KEY", KEY).env("SANGAM_API_KEY", KEY);
    desk.ok("run p.toml");
    assert_eq!(field(&records(&desk.read("out.jsonl")), "text"), [FERRY[1]]);

    let apply = format!("apply translate --endpoint {url}/ --set model=any --set to=de");
    assert_eq!(field(&desk.pipe(&documents([FERRY[0]]), &apply).records(), "text"), [FERRY[1]]);
}
