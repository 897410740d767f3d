//! How a Rust crate becomes a plugin. `build.rs` and `sangam plugin build` share it.

use std::process::Command;

use anyhow::Result;

/// It has no files, network or clock to begin with.
pub const TARGET: &str = "wasm32-unknown-unknown";

pub fn build_arguments(cargo: &mut Command) -> &mut Command {
    cargo
        .args(["build", "--release", "--target", TARGET])
        .env("CARGO_ENCODED_RUSTFLAGS", "-Ctarget-feature=+simd128")
        .env("CARGO_PROFILE_RELEASE_STRIP", "debuginfo")
        // A call costs more in WASM, so inlining across crates pays.
        .env("CARGO_PROFILE_RELEASE_LTO", "fat")
}

/// Wraps the core module that cargo built.
pub fn component(module: &[u8]) -> Result<Vec<u8>> {
    wit_component::ComponentEncoder::default().module(module)?.validate(true).encode()
}
