//! Where a model runs, and in which numbers.

use std::fmt;
use std::str::FromStr;

use anyhow::{Result, bail};
use schemars::JsonSchema;
use serde::de::value::{Error, StrDeserializer};
use serde::{Deserialize, Serialize};

use super::Type;
use super::multiply::Kernel;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Device {
    /// CUDA where it can run, else the CPU.
    #[default]
    Auto,
    Cpu,
    Cuda,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub enum Precision {
    /// For the CPU only.
    #[serde(rename = "int8")]
    Int8,
    #[serde(rename = "float16")]
    Half,
    #[serde(rename = "float32")]
    Float,
}

impl Device {
    /// What it comes to on this machine.
    pub fn describe(self) -> Result<String> {
        self.start(|_, cuda| {
            let products =
                Kernel::best().map_or(String::new(), |own| format!(" with {}", own.name));
            Ok(format!("{}{}", super::Workers::new(cuda)?, if cuda { "" } else { &products }))
        })
    }

    /// `load` is told the device's quick precision, and whether it is CUDA.
    pub(crate) fn start<T>(self, load: impl Fn(Precision, bool) -> Result<T>) -> Result<T> {
        if self != Self::Cpu {
            match super::session::cuda_obstacle()? {
                Some(obstacle) if self == Self::Cuda => bail!(
                    "CUDA was asked for, but can't run: {obstacle}. It needs a GPU and the GPU build of ONNX Runtime (scripts/setup --cuda)"
                ),
                Some(_) => {}
                // The libraries may be there without a GPU, which only loading a graph shows.
                None => match load(Precision::Half, true) {
                    Err(error) if self == Self::Auto => log::warn!("not using CUDA: {error:#}"),
                    loaded => return loaded,
                },
            }
        }
        load(Precision::Int8, false)
    }
}

impl Precision {
    /// Of the floats in its graphs.
    pub(crate) fn kind(self) -> Type {
        if self == Self::Half { Type::F16 } else { Type::F32 }
    }
}

impl FromStr for Precision {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        Self::deserialize(StrDeserializer::new(&name.to_lowercase()))
    }
}

impl FromStr for Device {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        Self::deserialize(StrDeserializer::new(&name.to_lowercase()))
    }
}

impl fmt::Display for Precision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Int8 => "int8",
            Self::Half => "float16",
            Self::Float => "float32",
        })
    }
}
