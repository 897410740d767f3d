//! The page, in a real browser.

use serde_json::json;

use crate::support::*;

const LEFT: &str = "\u{e012}";

fn view(browser: &Browser, name: &str, text: &str) {
    browser.click(&format!("nav a[href='#{name}']"));
    browser.wait(&format!("nav a[href='#{name}'][aria-current]"), "");
    browser.wait("main[aria-busy=false]", text);
}

/// No markup has come alive, no link runs code, and nothing has failed.
fn assert_sound(browser: &Browser, name: &str) {
    browser.photograph(name);
    let state = "[window.hit ?? 0, $$('main :is(img, script, b, a:not([href^=http]))').length, $('#fault').textContent]";
    assert_eq!(browser.eval(state), json!([0, 0, ""]), "{name}");
}

#[test]
fn each_view_shows_the_store_and_its_markup_as_text() {
    let desk = explored().with("wrong.tsv", "The river is rising.\tमुझे चाय बहुत पसंद है।");
    desk.ok("import wrong.tsv --langs en,hi");
    let (site, browser) = (Site::start(&desk, "serve --listen"), Browser::start());
    browser.open(&site.url);
    browser.wait("td", "English and Urdu");
    assert_sound(&browser, "overview");

    let keeps = |cut| {
        let count = desk.pairs(&format!("--min-score {cut}")).len();
        browser.wait("output", &format!("--min-score {cut} keeps {count} of"));
    };
    view(&browser, "scores", "Just below the cut");
    keeps("0.5");
    browser.drag(".chart input", 550);
    keeps("0.95");
    browser.press(LEFT);
    keeps("0.9");
    let scores =
        "['.below', '.above'].map((side) => $$(`${side} .score`).map((own) => +own.textContent))";
    let is_split = format!(
        "(([below, above]) => below.length * above.length > 0 && Math.min(...above) >= 0.9 && Math.max(...below) <= 0.9)({scores})"
    );
    eventually("the samples lie on their sides of the cut", || browser.eval(&is_split) == true);
    assert_sound(&browser, "scores");

    view(&browser, "search", "Export all");
    browser.press("वेबसाइट के खोज बॉक्स में कोड न लिखें\n");
    browser.wait(".results .pair:first-child .text:lang(ur)", MARKUP);
    assert_eq!(browser.eval("getComputedStyle($('.text:lang(ur)')).direction"), "rtl");
    assert_sound(&browser, "search");

    view(&browser, "documents", "Cosine");
    assert_sound(&browser, "documents");
    browser.click("#langs option[value$=urd_Arab]");
    browser.wait("tr:has(.text:lang(en)) .text:lang(ur)", MARKUP);
    assert_sound(&browser, "documents-urdu");

    view(&browser, "rejects", MARKUP);
    browser.wait("summary", "2 other_language");
    assert_sound(&browser, "rejects");
}

#[test]
fn review_takes_the_keyboard_alone() {
    let desk = explored();
    let turns = json!([{"role": "user", "content": "बाज़ार कब खुलता है?"}, {"role": "assistant", "content": MARKUP}]);
    desk.write("chat.jsonl", json!({"lang": "hi", "messages": turns}).to_string());
    let site = Site::start(&desk, "serve --examples chat.jsonl --listen");
    let browser = Browser::start();
    browser.open(&site.url);
    browser.wait("main[aria-busy=false]", "Yield");
    browser.press("\t\t\t\t\t\t\n");
    browser.wait(".desk .pair", "");
    let mut seen = Vec::new();
    for keys in ["a", "r", "s", "c (mended)\n"] {
        let shown = || browser.eval("$$('.desk p.text').map((own) => own.textContent)");
        seen.push(shown());
        browser.press(keys);
        eventually("the next pair comes", || {
            shown()[0].is_string() && shown()[0] != seen.last().unwrap()[0]
        });
    }
    let reviewed =
        "$$('.precision td:nth-child(2)').reduce((sum, own) => sum + +own.textContent, 0)";
    assert_eq!(browser.eval(reviewed), 3);
    assert_sound(&browser, "review");
    browser.click("p.row button");
    let gold = records(&browser.downloaded("gold.jsonl"));
    let mut texts =
        Vec::from_iter(gold.iter().map(|pair| json!([pair["method"], pair["tgt_text"]])));
    texts.sort_by_key(ToString::to_string);
    let mended = format!("{} (mended)", seen[3][1].as_str().unwrap());
    assert_eq!(texts, [json!(["accepted", seen[0][1]]), json!(["corrected", mended])]);

    view(&browser, "examples", MARKUP);
    browser.press("\t\t\t\t \t\t\t ");
    browser.wait("output", "Saved");
    assert_sound(&browser, "examples");
    let rated = &site.list("/api/examples?")[0];
    assert_eq!([&rated["naturalness"], &rated["logic"]], [4, 2]);
}

#[test]
fn a_run_shows_its_rates_lag_and_new_pairs_to_those_with_the_token() {
    let (broker, token) = (Broker::start(), "a-secret-of-some-length");
    let desk = Desk::new().env("SANGAM_TOKEN", token);
    let topic = format!("kafka://{}/crawl", broker.address());
    desk.ok(&format!("publish - --to {topic}"));
    let site = Site::start(&desk, &format!("mine {topic} {LANGS} --serve"));
    let browser = Browser::start();
    browser.open(&site.url);
    browser.wait("#fault", "needs its token");
    browser.press(&format!("{token}\n"));
    browser.wait(".nodes .card", "from extract");

    desk.pipe(CRAWL, &format!("publish - --to {topic}"));
    browser.wait(".nodes .card", "8 done");
    browser.wait(".nodes .card", "messages in crawl");
    browser.wait(".pair", "English and");
    let yielded = "$$('td:nth-child(2)').reduce((sum, own) => sum + +own.textContent, 0)";
    eventually("the yield is whole", || browser.eval(yielded) == EXAMPLE_PAIRS.len());
    browser.photograph("run");
}
