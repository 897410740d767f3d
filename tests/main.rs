//! Tests of the real binary, with real models, real components and a real broker.

mod corpus;
mod embed;
mod endpoint;
mod eval;
mod export;
mod faults;
mod filters;
mod forget;
mod generate;
mod import;
mod input;
mod kafka;
mod mine;
mod pipeline;
mod plugins;
mod sandbox;
mod sets;
mod support;
mod telemetry;
mod text;
mod translate;
mod upgrade;
mod words;
