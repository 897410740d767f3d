//! Picks the texts of task and chat data.

use sangam_sdk::Kind;
use serde_json::Value;

/// Where the usual formats of instruction, chat and preference data have their text.
const USUAL: [&str; 19] = [
    "messages",
    "conversations",
    "conversation",
    "history",
    "system",
    "system_prompt",
    "instruction",
    "input",
    "context",
    "prompt",
    "question",
    "query",
    "choices",
    "output",
    "response",
    "completion",
    "answer",
    "chosen",
    "rejected",
];
/// The keys of a turn's text, and of its speaker.
const CONTENT: [&str; 4] = ["content", "reasoning_content", "value", "text"];
const SPEAKER: [&str; 2] = ["role", "from"];
const MACHINES: [&str; 5] = ["tool", "function", "function_call", "observation", "ipython"];

/// `given`, or if that is empty, the usual fields of such a record.
pub fn or_usual(given: &[String], kind: Kind) -> Vec<String> {
    let own: &[&str] = if kind == Kind::Example { &[] } else { &["text", "title"] };
    let usual = || own.iter().chain(&USUAL).map(ToString::to_string).collect();
    if given.is_empty() { usual() } else { given.to_vec() }
}

/// The strings of `record` under `fields`, which are keys in any letter case, joined by dots. A
/// list stands for its items, and a turn of a conversation for its content, unless a tool speaks.
pub fn select<'a>(record: &'a mut Value, fields: &[impl AsRef<str>]) -> Vec<&'a mut String> {
    let mut texts = Vec::new();
    walk(record, &Vec::from_iter(fields.iter().map(AsRef::as_ref)), &mut texts);
    texts
}

/// All the strings in `value`.
pub fn all(value: &mut Value) -> Vec<&mut String> {
    match value {
        Value::String(text) => vec![text],
        Value::Array(items) => items.iter_mut().flat_map(all).collect(),
        Value::Object(fields) => fields.values_mut().flat_map(all).collect(),
        _ => Vec::new(),
    }
}

/// An empty path has arrived.
fn walk<'a>(value: &'a mut Value, paths: &[&str], texts: &mut Vec<&'a mut String>) {
    match value {
        Value::String(text) if paths.contains(&"") => texts.push(text),
        Value::Array(items) => items.iter_mut().for_each(|item| walk(item, paths, texts)),
        Value::Object(object) => {
            let mut speakers = SPEAKER.iter().filter_map(|key| object.get(*key)?.as_str());
            let is_turn = paths.contains(&"") && !speakers.any(|own| MACHINES.contains(&own));
            for (key, inner) in object {
                let under = paths.iter().filter_map(|path| {
                    let (first, rest) = path.split_once('.').unwrap_or((path, ""));
                    first.eq_ignore_ascii_case(key).then_some(rest)
                });
                let content = (is_turn && CONTENT.contains(&key.as_str())).then_some("");
                walk(inner, &Vec::from_iter(under.chain(content)), texts);
            }
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_what_people_say_is_picked() {
        let mut record = json!({
            "Prompt": "a",
            "chosen": [{"role": "user", "content": "b"}, {"role": "tool", "content": "no"}],
            "conversations": [{"from": "gpt", "value": "c"}],
            "label": "no",
            "task": {"choices": ["d", 1], "id": "no"},
        });
        assert_eq!(select(&mut record, &USUAL), ["a", "b", "c"]);
        assert_eq!(select(&mut record, &["task.choices", "absent"]), ["d"]);
    }
}
