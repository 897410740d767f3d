//! Jinja templates. Only the pipeline's own text is one: a record's values are put in as they are.

use std::sync::LazyLock;

use minijinja::syntax::SyntaxConfig;
use minijinja::value::Serde;
use minijinja::{Environment, ErrorKind, UndefinedBehavior};
use sangam_sdk::prelude::*;
use serde_json::Value;

static JINJA: LazyLock<Environment> = LazyLock::new(|| {
    let mut jinja = Environment::new();
    jinja.set_undefined_behavior(UndefinedBehavior::SemiStrict);
    jinja.set_syntax(SyntaxConfig::builder().trim_blocks(true).build().expect("the usual marks"));
    jinja.add_filter("json", |value: minijinja::Value| match value.is_undefined() {
        true => Err(minijinja::Error::from(ErrorKind::UndefinedError)),
        false => Ok(json!(value).to_string()),
    });
    jinja.add_filter("name", |lang: String| lang.parse().map_or(lang, sangam_text::english_name));
    jinja.add_filter("start", |text: String, most: usize| {
        let end = text.char_indices().nth(most).map_or(text.len(), |(at, _)| at);
        let whole = sangam_text::sentences(&text, None)
            .into_iter()
            .map(|own| sangam_text::place(&text, own).end);
        text[..whole.take_while(|at| *at <= end).last().unwrap_or(end)].to_owned()
    });
    jinja.add_filter("lead", |text: String| {
        let paragraph = text.lines().find(|line| sangam_text::ends_with_stop(line));
        sangam_text::sentences(paragraph.unwrap_or_default(), None)
            .first()
            .map_or(minijinja::Value::UNDEFINED, |own| (*own).into())
    });
    jinja
});

/// Whether all the strings in `templates` are sound. `name` is their setting's.
pub fn check(name: &str, templates: &Value) -> Result<()> {
    let mut templates = templates.clone();
    for template in sangam_text::fields::all(&mut templates) {
        JINJA
            .template_from_str(template)
            .map(drop)
            .map_err(|error| sangam_sdk::anyhow::anyhow!("`{name}` is no template: {error}"))?;
    }
    Ok(())
}

/// The error is `reason: detail`.
pub fn render(template: &str, values: &Value) -> Result<String, String> {
    let text = JINJA.render_str(template, Serde(values)).map_err(|error| {
        let names = JINJA
            .template_from_str(template)
            .map(|own| own.undeclared_variables(false))
            .unwrap_or_default();
        let mut lacking =
            Vec::from_iter(names.into_iter().filter(|name| values.get(name).is_none()));
        lacking.sort();
        match error.kind() {
            _ if !lacking.is_empty() => format!("missing_field: {}", lacking.join(", ")),
            ErrorKind::UndefinedError => format!("missing_field: {error}"),
            _ => format!("template_failed: {error}"),
        }
    });
    Ok(text?.trim().to_owned())
}

/// `templates`, with each of its strings rendered.
pub fn render_all(templates: &Value, values: &Value) -> Result<Value, String> {
    let mut rendered = templates.clone();
    for text in sangam_text::fields::all(&mut rendered) {
        *text = render(text, values)?;
    }
    Ok(rendered)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_records_text_is_never_a_template() {
        let values =
            json!({"text": "{{ 7 * 7 }} <b>. Two is long.", "lang": "hin_Deva", "list": ["नदी"]});
        let template = "{{ text | start(20) }} in {{ lang | name }} {{ list | json }}";
        assert_eq!(render(template, &values).unwrap(), "{{ 7 * 7 }} <b>. in Hindi [\"नदी\"]");
        for template in ["{{ title }}", "{{ title | json }}"] {
            assert_eq!(render(template, &values).unwrap_err(), "missing_field: title");
        }
        assert!(check("prompt", &json!(["{{ open"])).is_err());
    }
}
