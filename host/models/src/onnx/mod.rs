//! What the neural models share. This is the one module that imports `ort`.
//!
//! A model writes its graph once, with `builder` and `layers`, and `cache` keeps it. `session` runs
//! it, on `workers`. In int8, `operators` put our `kernels` and `attention` between the matrix
//! products, which on some CPUs are our own `multiply`.

mod attention;
mod builder;
mod cache;
mod device;
mod kernels;
mod layers;
mod multiply;
mod operators;
mod session;
mod workers;

pub use builder::{Attribute, Builder, Type};
pub use cache::cached;
pub use device::{Device, Precision};
pub use kernels::{dot, rotate};
pub use session::{Input, Output, Room, Session, runtime};
pub use workers::Workers;
