//! The API's operations. Their handlers' types are their description.

use std::sync::LazyLock;

use anyhow::Result;
use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, SchemaGenerator};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tiny_http::Request;

use super::http::{self, Refusal, Reply};
use super::{Explorer, examples, feed, overview, pairs, reviews};

static ROUTES: LazyLock<Vec<Route>> = LazyLock::new(|| {
    vec![
        json("GET /api/pairs", "List pairs in order of id, or search them by meaning", pairs::list),
        other(
            "GET /api/export",
            "All pairs that match, as a file",
            "application/octet-stream",
            pairs::export,
        ),
        other(
            "GET /api/feed",
            "Server-sent events: `pair` for each that is new or has a higher score, `withdrawn` with an id, and `settled` with the time to go on from",
            "text/event-stream",
            feed::follow,
        ),
        json("GET /api/documents", "List pairs of pages, with their alignment", pairs::documents),
        json("GET /api/stats", "Count pairs by language", overview::stats),
        json("GET /api/scores", "Count pairs by score", overview::scores),
        json(
            "GET /api/pipeline",
            "The run's stages and counts; null unless the run itself serves",
            overview::pipeline,
        ),
        json(
            "GET /api/rejects",
            "What was set aside, by reason and with examples",
            overview::rejects,
        ),
        json("GET /api/examples", "List generated examples", examples::list),
        json("POST /api/verdicts", "Accept, reject or correct a pair", reviews::judge),
        json("POST /api/ratings", "Rate an example", reviews::rate),
        json("DELETE /api/reviews", "Take a verdict or a rating back", reviews::take_back),
        other(
            "GET /api/reviews",
            "All verdicts and ratings, as JSON Lines",
            "application/octet-stream",
            reviews::export,
        ),
        json(
            "GET /api/precision",
            "The share of sampled pairs that were accepted, by score",
            reviews::precision,
        ),
    ]
});

type Describe = fn(&mut SchemaGenerator) -> schemars::Schema;
type Handler = Box<dyn for<'a> Fn(&'a Explorer, &mut Request) -> Result<Reply<'a>> + Send + Sync>;

struct Route {
    method: &'static str,
    path: &'static str,
    summary: &'static str,
    input: Describe,
    /// Its media type, and its schema if that is JSON.
    output: (&'static str, Option<Describe>),
    handler: Handler,
}

/// The input of an operation that has none.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Nothing {}

pub fn answer<'a>(explorer: &'a Explorer, path: &str, request: &mut Request) -> Result<Reply<'a>> {
    if path == "/openapi.json" {
        return Reply::json(&openapi());
    }
    let mut routes = ROUTES.iter().filter(|route| route.path == path).peekable();
    routes.peek().ok_or_else(|| Refusal::new(404, "/openapi.json lists the paths"))?;
    let route = routes.find(|route| route.method == request.method().as_str());
    (route.ok_or_else(|| Refusal::new(405, "/openapi.json lists the methods"))?.handler)(
        explorer, request,
    )
}

fn json<I, O>(
    line: &'static str,
    summary: &'static str,
    handler: fn(&Explorer, I) -> Result<O>,
) -> Route
where
    I: DeserializeOwned + JsonSchema + 'static,
    O: Serialize + JsonSchema + 'static,
{
    let route =
        other(line, summary, "", move |explorer, input| Reply::json(&handler(explorer, input)?));
    Route { output: ("application/json", Some(SchemaGenerator::subschema_for::<O>)), ..route }
}

fn other<I: DeserializeOwned + JsonSchema>(
    line: &'static str,
    summary: &'static str,
    kind: &'static str,
    handler: impl for<'a> Fn(&'a Explorer, I) -> Result<Reply<'a>> + Send + Sync + 'static,
) -> Route {
    let (method, path) = line.split_once(' ').expect("a method and a path");
    let handler: Handler =
        Box::new(move |explorer, request| handler(explorer, http::input(request)?));
    Route { method, path, summary, input: I::json_schema, output: (kind, None), handler }
}

fn openapi() -> Value {
    let settings = SchemaSettings::draft2020_12()
        .with(|own| own.definitions_path = "/components/schemas".into());
    let (mut generator, mut paths) = (settings.into_generator(), json!({}));
    let error = json!({"type": "object", "properties": {"error": {"type": "string"}}});
    for route in ROUTES.iter() {
        let (input, (kind, output)) = (Value::from((route.input)(&mut generator)), route.output);
        let output = output.map_or(json!({}), |schema| json!({"schema": schema(&mut generator)}));
        let mut operation = json!({"summary": route.summary, "responses": {
            "200": {"description": "Done", "content": {kind: output}},
            "default": {"description": "Why not", "content": {"application/json": {"schema": error}}},
        }});
        if route.method == "GET" {
            let parameter = |(name, schema): (&String, &Value)| {
                let about = schema["description"].as_str().unwrap_or_default();
                json!({"name": name, "in": "query", "description": about, "schema": schema})
            };
            operation["parameters"] =
                input["properties"].as_object().into_iter().flatten().map(parameter).collect();
        } else {
            operation["requestBody"] =
                json!({"required": true, "content": {"application/json": {"schema": input}}});
        }
        paths[route.path][route.method.to_lowercase()] = operation;
    }
    json!({
        "openapi": "3.1.0",
        "info": {"title": "Sangam", "version": env!("CARGO_PKG_VERSION")},
        "security": [{}, {"token": []}],
        "paths": paths,
        "components": {
            "schemas": generator.take_definitions(true),
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    })
}
