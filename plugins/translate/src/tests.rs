//! The plugin with a stand-in translator, which writes in capitals and so shows what it was given.

use sangam_sdk::Kind;
use sangam_sdk::host::{Refusal, Request};
use sangam_sdk::prelude::*;
use serde_json::Value;

use crate::Translate;

fn start(
    mut settings: Value,
    translate: impl Fn(&Request) -> Result<String, Refusal> + 'static,
) -> Translate {
    (settings["model"], settings["to"]) = (json!("model"), json!("de"));
    let harness = Harness::new().classifier("lid", &[], |_| Vec::new());
    harness.translator("model", move |request, _| translate(request)).start(settings).unwrap()
}

fn shouting(mut settings: Value) -> Translate {
    settings["allow"] = json!(["copy"]);
    start(settings, |request| match request.text.len() {
        ..120 => Ok(request.text.to_uppercase()),
        _ => Err(Refusal::TooLong),
    })
}

/// The record that comes out, or the reason's code.
fn run(plugin: &Translate, kind: Kind, record: Value) -> Value {
    match plugin.process(Record::from_json(kind, &record.to_string()).unwrap()).unwrap() {
        Outcome::Emit(records) => json!(records[0]),
        Outcome::Reject(why) => json!(why.split(':').next()),
        Outcome::Keep => record,
    }
}

fn text(plugin: &Translate, text: &str) -> String {
    let output = run(plugin, Kind::Document, json!({"text": text, "lang": "en"}));
    output["text"].as_str().or(output.as_str()).unwrap().to_owned()
}

#[test]
fn all_but_the_prose_is_kept() {
    let plugin = shouting(json!({}));
    // What is between « and » is prose.
    for marked in [
        "«One here. Two there!»\n\n«Three»\r\n«Four»",
        "# «Title» #\n\n- «one»\n  1. [x] «two»\n\n> «quoted»\n> «again»\n\n---",
        "«Run it:»\n```sh\nls -l some words\n```\n\n    let it = be;\n\n«Done.»",
        "\t«An indented paragraph is prose too.»",
        "| «Name» | «Size» |\n| --- | --: |\n| `a b` | 12 |",
        "«See» https://a.org/x_(y)?q=z«, or write to» me@a.org«.»",
        "«Dear» {name}«, you have» %d «of» %(all)s «in» ${place} «and» {{ user.town }}«, 5% off.»",
        "«Open the file» {dir}{file} «with all of» {n}0 «rows.»",
        "«Call» `do it` «or» run_all() «in» /usr/local/bin «with» $x + y$«, for US$5 or US$10.»",
        "«Do» **«not»** «open the» [«big» *«red»* «door»](https://a.org \"a title\") «today.»",
        "**«All bold. Still bold.»** «Not» *«this one. And this»* «is not.»",
        "<p class=\"a b\">«Hello» <b>«dear»</b> «friend»<br>«of» <name></p>\n<script>\nvar a\n</script>",
        "---\ntitle: kept here\n---\n«Fish» &amp; «chips» \\* «more» 🙂🙂 «now» ------------",
        "![«a ferry»](f.png) ![](g.png) <https://a.org> [short] «end»[^n]\n\n[short]: a.org\n[^n]: «Note»",
        "«Like so:»\ndef add(a, b):\n  return a\nprint(add(1, 2))\nint x = 1;",
        "<ul>\n\n    <li>«Indented»</li>\n    <li>«again»</li>\n\n</ul>",
        "Human: «Is» a*b*c \\boxed{d} «or» \\(x + y\\)«? See» notes.txt «and» --help«.» #maths #help",
        "{\"some\": \"json here\"}",
    ] {
        let parts = marked.split(['«', '»']).enumerate();
        let expected = String::from_iter(
            parts.map(|(at, own)| if at % 2 == 1 { own.to_uppercase() } else { own.into() }),
        );
        assert_eq!(text(&plugin, &marked.replace(['«', '»'], "")), expected);
    }
}

#[test]
fn a_wrapped_paragraph_is_one_and_a_long_sentence_is_whole() {
    let plugin = shouting(json!({}));
    let wrapped = "The ferry to the northern islands leaves at seven unless the\nriver has risen.";
    assert_eq!(text(&plugin, wrapped), wrapped.replace('\n', " ").to_uppercase());
    let long = String::from_iter(
        (0..400).map(|number| format!("word{number}{} ", [",", "", ""][number % 3])),
    ) + "end.";
    assert_eq!(text(&plugin, &long), long.to_uppercase());
}

#[test]
fn markers_and_placeholders_follow_their_words() {
    let plugin = start(json!({}), |request| {
        Ok(match request.text.as_str() {
            "the manual" => "das Handbuch",
            "Read the manual with QZ1 and QZ2." => "Mit qz2 und QZ१ ist das Handbuch zu lesen.",
            "Ask QZ1 for it." => "Frag danach bitte.",
            "Ask 7011 for it." => "Frag 7011 danach.",
            _ => "Etwas ganz anderes.",
        }
        .into())
    });
    assert_eq!(
        text(&plugin, "Read [the manual](m) with {a} and {b}."),
        "Mit {b} und {a} ist [das Handbuch](m) zu lesen."
    );
    assert_eq!(text(&plugin, "Ask {who} for it."), "Frag {who} danach.");
    assert_eq!(text(&plugin, "Tell {who} of it."), "lost_placeholder");
}

#[test]
fn a_conversation_is_kept_or_rejected_whole() {
    let translate = |request: &Request| {
        Ok(if request.text.contains("bad") {
            String::new()
        } else {
            format!("Ja, {}", request.text.len())
        })
    };
    let plugin = start(json!({"from": "en", "max_dropped": 0.5}), translate);
    let chat = |last: &str| json!({"id": 7, "messages": [{"role": "user", "content": "Hello"}, {"role": "assistant", "content": last}]});
    let expected = json!({
        "messages": [{"role": "user", "content": "Ja, 5"}, {"role": "assistant", "content": "Ja, 2"}],
        "method": "translated", "models": ["model"], "id": "7", "lang": "deu_Latn",
        "translated_from": "eng_Latn", "synthetic": ["deu_Latn"],
    });
    assert_eq!(run(&plugin, Kind::Example, chat("Hi")), expected);
    assert_eq!(run(&plugin, Kind::Example, chat("A bad one")), "empty");
    assert_eq!(run(&plugin, Kind::Example, chat("What rhymes with cat?")), "language_bound");
    assert_eq!(run(&plugin, Kind::Example, json!({"premise": "Hello"})), "no_text");
    let parts = |text| json!([{"role": "user", "content": [{"type": "text", "text": text}]}, {"content": null}]);
    assert_eq!(
        run(&plugin, Kind::Example, json!({"messages": parts("Hi")}))["messages"],
        parts("Ja, 2")
    );
    assert_eq!(text(&plugin, "A bad one. Hello. Hi."), "Ja, 6 Ja, 3");
    assert_eq!(text(&plugin, "A bad one. A bad two. Hi."), "empty");
}

#[test]
fn with_a_model_that_changes_nothing_any_text_comes_back() {
    let plugin = start(json!({"allow": ["copy"]}), |request| Ok(request.text.clone()));
    let pieces = [
        "word",
        "Two",
        "नदी",
        "河",
        " ",
        " ",
        " ",
        ". ",
        "\n",
        "\n\n",
        "\r",
        "*",
        "**",
        "_",
        "`",
        "```",
        "[",
        "](u)",
        "]",
        "![",
        "<b>",
        "</b>",
        "<p>",
        "<",
        ">",
        "{",
        "}",
        "%s",
        "$",
        "|",
        "- ",
        "# ",
        "    ",
        "\\",
        "&amp;",
        "🙂",
        "\u{f0001}",
        "QZ1",
        "http://a.b",
        "[^n]",
    ];
    let (mut rng, mut whole) = (fastrand::Rng::with_seed(1), 0);
    for _ in 0..5000 {
        let source =
            String::from_iter((0..rng.usize(1..25)).map(|_| pieces[rng.usize(..pieces.len())]));
        let output = run(&plugin, Kind::Document, json!({"text": source, "lang": "en"}));
        if let Some(text) = output["text"].as_str() {
            // Markers may move past marks, and spaces may come between sentences.
            let sorted = |text: &str| {
                let mut chars = Vec::from_iter(text.chars().filter(|char| !char.is_whitespace()));
                chars.sort_unstable();
                chars
            };
            assert_eq!(sorted(text), sorted(&source), "{source:?} became {text:?}");
            whole += 1;
        }
    }
    assert!(whole > 4500, "{whole}");
}
