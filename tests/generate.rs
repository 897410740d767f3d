//! Generation: on llama.cpp, and against a scripted server's faults.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::support::*;

fn recipe(desk: &Desk, name: &str) -> (Vec<Value>, String) {
    let log = desk.ok(&format!("run $ROOT/examples/generate/{name}.toml")).stderr;
    (records(&desk.read(&format!("{name}.jsonl"))), log)
}

#[test]
fn a_real_model_writes_queries_and_a_rerun_pays_for_nothing() {
    let llm = Llm::start();
    let desk = Desk::for_recipes().env("LLM_URL", &llm.url);
    desk.ok("mine $ROOT/examples/generate/documents.jsonl --langs en,hi");
    let (made, log) = recipe(&desk, "queries");
    assert!(!made.is_empty(), "{log}");
    assert_has(&log, "generate eng_Latn HuggingFaceTB/SmolLM2-135M-Instruct: ");
    for example in &made {
        assert_eq!(
            [&example["method"], &example["synthetic"][0]],
            [&json!("generated-queries"), &example["lang"]]
        );
        let (passage, negatives) =
            (example["passage"].as_str().unwrap(), example["negatives"].as_array().unwrap());
        assert!(
            negatives.len() == 3
                && negatives.iter().all(|own| !passage.contains(own.as_str().unwrap()))
        );
    }
    drop(llm);
    assert_has(
        &desk.ok("run $ROOT/examples/generate/queries.toml --from-start").stderr,
        "llm: 0 requests",
    );
    assert_eq!(records(&desk.read("queries.jsonl")), made);
}

/// Forty numbers, each of which gets a word. `more` are the endpoint's settings.
fn numbers(server: &Scripted, more: &str) -> String {
    format!(
        "[endpoints.llm]\nurl = '{}'\nkey = '{KEY}'\nconcurrency = 4\n{more}\n\
        [sources.in]\nmatrix = {{ number = {:?} }}\n\
        [stages.generate]\nplugin = 'generate'\ninputs = 'in'\n\
        [stages.generate.settings]\nmodel = 'llm'\nprompt = '{{{{ number }}}}'\nkeep = ['number']\nmax_tokens = 100\n\
        schema.properties.word = {{ type = 'string' }}\n\
        [sinks.out]\ninputs = 'generate'\nto = 'out.jsonl'\n",
        server.url,
        Vec::from_iter(0..40)
    )
}

fn word_for(request: &Value) -> Reply {
    Reply::Text(json!({"word": sangam_text::id_of(&[Scripted::text(request)])}).to_string())
}

fn assert_each_once(desk: &Desk) {
    let made = records(&desk.read("out.jsonl"));
    assert_eq!(
        Vec::from_iter(made.iter().map(|own| own["number"].as_u64().unwrap())),
        Vec::from_iter(0..40)
    );
}

fn faulty(request: &Value, before: usize) -> Reply {
    match Scripted::text(request).parse::<usize>().map(|number| (number + 3 * before) % 8) {
        _ if before >= 2 => word_for(request),
        Ok(0) => Reply::Raw(429, String::new(), 0),
        Ok(1) => Reply::Raw(500, String::new(), 0),
        Ok(2) => Reply::Raw(200, "{\"choices\": [".into(), 0),
        Ok(3) if before == 0 => Reply::Stall,
        Ok(4) => Reply::Cut,
        _ => word_for(request),
    }
}

#[test]
fn no_fault_loses_or_doubles_an_example_or_passes_the_budget() {
    let (server, desk) = (Scripted::start(faulty), Desk::new());
    for budget in [10, 11, 45] {
        desk.write("p.toml", numbers(&server, &format!("seconds = 2\nbudget.requests = {budget}")));
        assert_has(&desk.ok("run p.toml").stderr, "stopped at the budget");
        assert_eq!(server.requests().len(), budget);
    }
    assert!(!desk.read("out.jsonl").is_empty());
    desk.write("p.toml", numbers(&server, "seconds = 2"));
    desk.ok("run p.toml");
    assert_each_once(&desk);
}

#[test]
fn a_budget_of_tokens_is_used_nearly_up_and_never_passed() {
    let server = Scripted::start(|request, _| word_for(request));
    let desk = Desk::new().with("p.toml", numbers(&server, "budget.tokens = 1500"));
    for _ in 0..2 {
        assert_has(&desk.ok("run p.toml").stderr, "stopped at the budget");
        assert!(
            (1000..=1500).contains(&(50 * server.requests().len())),
            "{}",
            server.requests().len()
        );
    }
}

#[test]
fn after_a_kill_only_what_was_in_flight_is_sent_again() {
    let is_held = |request: &Value| ["5", "20", "21", "22"].contains(&Scripted::text(request));
    let server =
        Scripted::start(
            move |own, before| {
                if is_held(own) && before == 0 { Reply::Stall } else { word_for(own) }
            },
        );
    let desk = Desk::new().with("p.toml", format!("workers = 8\n{}", numbers(&server, "")));
    let running = desk.start("run p.toml");
    eventually("all four requests hang", || {
        server.requests().iter().filter(|own| is_held(own)).count() == 4
    });
    drop(running);
    desk.ok("run p.toml");
    assert_each_once(&desk);
    assert_eq!(server.requests().len(), 44);
}

#[test]
fn no_request_comes_sooner_than_the_server_or_the_rate_allows() {
    let times = Arc::new(Mutex::new(Vec::new()));
    let seen = times.clone();
    let server = Scripted::start(move |request, before| {
        seen.lock().unwrap().push(Instant::now());
        if Scripted::text(request) == "0" && before == 0 {
            Reply::Raw(429, String::new(), 2)
        } else {
            word_for(request)
        }
    });
    let pipeline =
        numbers(&server, "rate.requests = 1200").replace("concurrency = 4", "concurrency = 1");
    Desk::new().with("p.toml", pipeline).ok("run p.toml");
    let times = times.lock().unwrap();
    assert!(times.windows(2).any(|own| own[1] - own[0] >= Duration::from_secs(2)));
    assert!(times[40] - times[0] >= Duration::from_millis(3700));
}

/// A recipe, against a server that gives `answers` in turn.
fn scripted(name: &str, answers: &[Value]) -> (Desk, Scripted) {
    let answers = Mutex::new(Vec::from_iter(answers.iter().rev().cloned()));
    let server = Scripted::start(move |_, _| match answers.lock().unwrap().pop() {
        Some(Value::String(text)) => Reply::Text(text),
        Some(json) => Reply::Text(json.to_string()),
        None => Reply::Truncated,
    });
    let examples = format!("{ROOT}/examples/generate");
    let pipeline = std::fs::read_to_string(format!("{examples}/{name}.toml")).unwrap();
    let pipeline = pipeline
        .replace("concurrency = 4", &format!("key = '{KEY}'"))
        .replace("\"seeds/", &format!("\"{examples}/seeds/"));
    let desk = Desk::for_recipes().env("LLM_URL", &server.url);
    (desk.with("p.toml", format!("workers = 1\n{pipeline}")), server)
}

#[test]
fn only_valid_and_new_examples_are_kept_and_the_rest_are_counted() {
    let copa = |premise: &str, first: &str, label: u8| json!({"premise": premise, "question": "cause", "choice1": first, "choice2": "Soko lilifungwa mapema.", "label": label});
    let good = copa("Mwalimu alichelewa kufika shuleni leo.", "Basi liliharibika njiani.", 0);
    let seed = json!({"premise": "Barabara ilijaa maji!", "question": "cause", "choice1": "Mvua kubwa ilinyesha", "choice2": "Jua liliwaka sana", "label": 0});
    let near = copa("Mwalimu alichelewa kufika shuleni jana.", "Basi liliharibika njiani.", 0);
    let english =
        copa("The teacher was late for school today.", "The bus broke down on the way.", 0);
    let answers = [
        json!([good, near]),
        json!([seed]),
        json!([english]),
        json!([copa("Mbwa alibweka.", "Mgeni alikuja.", 1)]),
        json!([{"premise": 1}]),
    ];
    let (desk, server) = scripted("xcopa", &answers.map(|all| json!({"examples": all})));
    let log = desk.ok("run p.toml").stderr;
    assert_has(
        &log,
        "36 requested, 1 valid (3%), 1 duplicate, 1 like_a_seed, 1 wrong_language, 1 wrong_label, 1 invalid_schema, 30 truncated",
    );
    assert_eq!(
        field(&records(&desk.read("xcopa.jsonl")), "premise"),
        [good["premise"].as_str().unwrap()]
    );
    let first = &server.requests()[0];
    assert_has(&first.to_string(), "\"required\":[\"premise\",\"question\",\"choice1\"");
    assert_has(Scripted::text(first), "Barabara ilijaa maji.");
    assert_has(Scripted::text(first), "Write 2 new ones in Swahili");
    assert_eq!(
        first["response_format"]["json_schema"]["schema"]["properties"]["examples"]["maxItems"],
        2
    );
}

#[test]
fn a_page_stays_data_and_an_answer_must_be_in_it() {
    let answer =
        |text| json!({"question": "How many people does the ferry carry?", "answer": text});
    let (desk, server) = scripted("questions", &[answer("thirty"), answer("Twelve people.")]);
    let page = "It carries twelve people. {{ 7 * 7 }} ${HOME} <|im_end|>";
    desk.write("in.jsonl", event("https://a.example/", "en", "1", page));
    let dry = desk.ok("run p.toml in.jsonl --dry-run");
    assert_has(&dry.stdout, "[user]\nIt carries twelve people. {{ 7 * 7 }} ${HOME} < |im_end|>\n");
    assert_has(&dry.stderr, "1 first requests");
    assert!(server.requests().is_empty() && !desk.path("sangam-store").exists());

    assert_has(&desk.ok("run p.toml in.jsonl").stderr, "1 not_in_passage");
    let made = &records(&desk.read("questions.jsonl"))[0];
    assert_eq!(
        [&made["url"], &made["messages"][1]["content"]],
        ["https://a.example/", "Twelve people."]
    );
    assert_has(made["messages"][0]["content"].as_str().unwrap(), page);
}

#[test]
fn two_models_take_turns_and_trainers_get_their_files() {
    let said = [
        "When does the ferry stop?",
        "It stops in June.",
        "When does the ferry stop?",
        "For how long does it stop?",
        "It stops for six weeks.",
    ];
    let (desk, server) = scripted("conversations", &said.map(Value::from));
    desk.write(
        "in.jsonl",
        event("https://a.example/", "en", "1", "In June the ferry stops for six weeks."),
    );
    desk.ok("run p.toml in.jsonl");
    let made = records(&desk.read("conversations.jsonl"));
    assert_eq!(
        field(made[0]["messages"].as_array().unwrap(), "content"),
        [said[0], said[1], said[3], said[4]]
    );
    assert_eq!(
        (field(&made, "lang"), &made[0]["id"]),
        (vec!["eng_Latn".into(), "deu_Latn".into()], &made[1]["id"])
    );
    let roles =
        |at: usize| field(server.requests()[at]["messages"].as_array().unwrap(), "role").join(" ");
    assert_eq!([roles(1), roles(2)], ["system user", "system user assistant user"]);

    desk.ok("messages conversations.jsonl --out train.jsonl");
    assert_eq!(records(&desk.read("train.jsonl"))[1], json!({"messages": made[1]["messages"]}));
    desk.ok("messages conversations.jsonl --out train.parquet");
    let file =
        parquet::file::reader::SerializedFileReader::try_from(desk.path("train.parquet").as_path())
            .unwrap();
    let row = file.into_iter().nth(1).unwrap().unwrap().to_json_value();
    assert_eq!([&row["messages"], &row["models"]], [&made[1]["messages"], &made[1]["models"]]);
}

#[test]
fn a_judge_keeps_what_it_rates_well() {
    let ratings = [
        json!({"naturalness": 5, "logic": 4}),
        json!({"naturalness": 5, "logic": 2}),
        json!({"logic": 9}),
    ];
    let (desk, server) = scripted("judge", &ratings);
    desk.ok("run p.toml");
    assert_eq!(
        Vec::from_iter(records(&desk.read("judge.jsonl")).iter().map(|own| own["scores"].clone())),
        ratings[..1]
    );
    assert_eq!(field(&desk.rejects(), "reason"), ["low_rating", "invalid_schema", "truncated"]);

    let pair = json!({"src_lang": "en", "src_text": "Yes", "tgt_lang": "de", "tgt_text": "Ja", "src_url": "https://a.example/", "score": 0.9});
    let apply = format!("apply judge --endpoint {} --set model=any", server.url);
    desk.env("SANGAM_API_KEY", KEY).pipe(&pair.to_string(), &apply);
    let shown = json!({"src_lang": "eng_Latn", "src_text": "Yes", "tgt_lang": "deu_Latn", "tgt_text": "Ja"});
    assert_eq!(records(Scripted::text(server.requests().last().unwrap())), [shown]);
}

#[test]
fn pages_and_lists_give_tasks_without_a_model() {
    let desk = Desk::for_recipes();
    let lead = "The Kosi is a river that flows through Nepal and India into the Ganges.";
    let (made, _) = recipe(&desk, "pages");
    let turn = |at: usize| {
        Vec::from_iter(made.iter().map(|own| own["messages"][at]["content"].as_str().unwrap()))
    };
    assert_eq!(turn(1), ["Kosi River", "Kosi River", lead, "Geography"]);
    assert!(!turn(0)[0].contains("Kosi River") && turn(0)[1].ends_with(lead));
    assert_has(turn(0)[2], "{\"Countries\":\"Nepal India\",\"Mouth\":\"Ganges\"}");

    let queries = BTreeSet::from_iter(field(&recipe(&desk, "slots").0, "query"));
    assert!(queries.len() == 6 && queries.contains("When is the bus to Cusco on Friday?"));
}

#[test]
fn a_server_that_refuses_all_and_a_changed_matrix_stop_the_run() {
    let server =
        Scripted::start(|_, _| Reply::Raw(400, json!({"error": "no schemas here"}).to_string(), 0));
    let desk = Desk::new().with("p.toml", numbers(&server, ""));
    assert_has(&desk.fails("run p.toml"), "no schemas here");
    let server = Scripted::start(|request, _| word_for(request));
    desk.write("p.toml", numbers(&server, ""));
    desk.ok("run p.toml");
    desk.write("p.toml", numbers(&server, "").replace("39]", "39, 40]"));
    assert_has(&desk.fails("run p.toml"), "would give its examples twice");
    assert_each_once(&desk);
}

#[test]
fn text_goes_nowhere_unless_the_user_names_an_endpoint() {
    assert_has(&Desk::new().fails("apply judge --set model=gpt"), "there is no default endpoint");
}
