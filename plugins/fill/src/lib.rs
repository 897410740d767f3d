//! The `fill` plugin.

use sangam_prompt::render_all;
use sangam_sdk::Meta;
use sangam_sdk::prelude::*;
use sangam_text::fields;
use serde_json::Value;

/// Makes an example of each record by filling in templates, with no model.
#[derive(Deserialize, JsonSchema)]
pub struct Fill {
    /// The example's keys. Their strings are templates, which see the record's keys.
    output: Meta,
    /// The examples' `method`.
    #[serde(default = "templated")]
    method: String,
}

fn templated() -> String {
    "templated".into()
}

impl Plugin for Fill {
    type Input = Record;
    type Output = Example;

    fn start(&mut self) -> Result<()> {
        sangam_prompt::check("output", &json!(self.output))
    }

    fn process(&self, record: Record) -> Result<Outcome<Example>> {
        let values = json!(record);
        let mut filled = match render_all(&json!(self.output), &values) {
            Ok(filled) => filled,
            Err(why) => return Ok(Outcome::Reject(why)),
        };
        if fields::all(&mut filled).iter().any(|text| text.is_empty()) {
            return Ok(Outcome::reject("empty: a template gives no text"));
        }
        let Value::Object(filled) = filled else { unreachable!("it was one") };
        Ok(Outcome::emit(sangam_prompt::example(&values, filled, &self.method, &[])?))
    }
}

export!(Fill);
