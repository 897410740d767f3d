//! ONNX Runtime: loading it, running the graph, and offering it our kernels as operators.

use std::ffi::CStr;
use std::path::{Path, PathBuf};
use std::ptr::{self, NonNull};
use std::sync::OnceLock;

use anyhow::{Context, Result, anyhow};
use ort::AsPointer;
use ort::environment::Environment;
use ort::operator::{
    BoxedKernel, ComputeContext, KernelContext, Operator, OperatorDomain, OperatorInput,
    OperatorOutput,
};
use ort::value::TensorElementType::{self, Float32, Int32, Int64, Uint8};
use ort::value::{DynValue, TensorRef, ValueRef};

use super::batch::Batch;
use super::kernels::{self, Bytes, Product};

/// The domain of our operators.
pub const DOMAIN: &str = "sangam";

/// A loaded graph. All workers run this one session, so its weights are in memory once.
pub struct Session(ort::session::Session);

impl Session {
    pub fn load(model: &Path, cuda: bool) -> Result<Self> {
        let environment = environment()?;
        let load = || -> ort::Result<_> {
            let mut operators = OperatorDomain::new(DOMAIN)?;
            for operator in [Fused::Quantize, Fused::Activate, Fused::AddNorm, Fused::Attend] {
                operators = operators.add(operator)?;
            }
            // A thread for each batch beats several threads on one. Shapes never repeat, so a plan
            // of memory for each would only pile up.
            let mut builder = ort::session::Session::builder(environment)?
                .with_intra_threads(1)?
                .with_memory_pattern(false)?
                .with_operators(operators)?;
            if cuda {
                builder = builder.with_execution_providers([cuda_provider()])?;
            }
            builder.commit_from_file(model)
        };
        load().map(Self).with_context(|| format!("loading {}", model.display()))
    }

    /// The batch's vectors, end to end.
    pub fn run(&self, batch: &Batch) -> Result<Vec<f32>> {
        let (tokens, sentences) = (batch.positions.len(), batch.starts.len());
        let rectangle = [sentences, batch.mask.len() / sentences];
        let output = self.run_shared([
            (
                c"words",
                TensorRef::from_array_view(([tokens, batch.words.len() / tokens], &*batch.words))?
                    .into_dyn(),
            ),
            (c"positions", TensorRef::from_array_view(([tokens], &*batch.positions))?.into_dyn()),
            (c"starts", TensorRef::from_array_view(([sentences], &*batch.starts))?.into_dyn()),
            (c"padded", TensorRef::from_array_view((rectangle, &*batch.padded))?.into_dyn()),
            (c"mask", TensorRef::from_array_view((rectangle, &*batch.mask))?.into_dyn()),
            (c"packed", TensorRef::from_array_view(([tokens], &*batch.packed))?.into_dyn()),
        ])?;
        Ok(output.try_extract_tensor::<f32>()?.1.to_vec())
    }

    /// `ort` wants a session to itself for a run, which would cost a copy of the weights per core.
    #[allow(unsafe_code)]
    fn run_shared<const N: usize>(&self, inputs: [(&CStr, ValueRef); N]) -> Result<DynValue> {
        let names = inputs.each_ref().map(|(name, _)| name.as_ptr());
        let values = inputs.each_ref().map(|(_, value)| value.ptr());
        let output_name = std::ffi::CString::new(super::graph::OUTPUT)?;
        let mut output = ptr::null_mut();
        // SAFETY: ONNX Runtime allows concurrent `Run` calls on one session with the CPU and CUDA
        // providers. The names and values outlive the call, and we own the value that it returns.
        unsafe {
            let session = self.0.ptr().cast_mut();
            let status = (ort::api().Run)(
                session,
                ptr::null(),
                names.as_ptr(),
                values.as_ptr(),
                N,
                &output_name.as_ptr(),
                1,
                &mut output,
            );
            ort::Error::result_from_status(status)?;
            Ok(DynValue::from_ptr(
                NonNull::new(output).context("the graph gave no output")?,
                Some(self.0.allocator()),
            ))
        }
    }
}

/// Why CUDA can't run, if it can't.
pub fn cuda_obstacle() -> Result<Option<String>> {
    let builder = ort::session::Session::builder(environment()?)?;
    Ok(builder
        .with_execution_providers([cuda_provider()])
        .err()
        .map(|error| error.message().to_owned()))
}

fn cuda_provider() -> ort::ep::ExecutionProviderDispatch {
    // By default a failure falls back to the CPU with only a log line.
    ort::ep::CUDA::default().build().error_on_failure()
}

fn environment() -> Result<&'static Environment> {
    static ENVIRONMENT: OnceLock<Result<Environment, String>> = OnceLock::new();
    let start = || -> Result<Environment> {
        let library = library()?;
        let builder = ort::init_from(&library).map_err(|error| {
            anyhow!("can't load ONNX Runtime from {} ({error}); run scripts/setup, or set ORT_DYLIB_PATH to its library", library.display())
        })?;
        let log = |level, _: &str, _: &str, _: &str, message: &str| {
            if level >= ort::logging::LogLevel::Warning {
                log::debug!("ONNX Runtime: {message}")
            }
        };
        Ok(builder
            .with_name("sangam")
            .with_telemetry(false)
            .with_logger(std::sync::Arc::new(log))
            .build()?)
    };
    ENVIRONMENT
        .get_or_init(|| start().map_err(|error| format!("{error:#}")))
        .as_ref()
        .map_err(|error| anyhow!("{error}"))
}

/// The one that the user names, else the one that set-up installs, else the system's.
fn library() -> Result<PathBuf> {
    if let Some(path) = std::env::var_os("ORT_DYLIB_PATH") {
        return Ok(path.into());
    }
    let name = format!("libonnxruntime{}", std::env::consts::DLL_SUFFIX);
    let installed = crate::tools_dir()?.join("onnxruntime").join(&name);
    Ok(if installed.exists() { installed } else { name.into() })
}

/// All but `Quantize` take a [`Product`]'s parts first. All but `AddNorm` give [`Bytes`].
#[derive(Clone, Copy)]
enum Fused {
    Quantize,
    Activate,
    AddNorm,
    Attend,
}

impl Operator for Fused {
    type Kernel<'attr> = BoxedKernel<'attr>;

    fn name(&self) -> &str {
        match self {
            Self::Quantize => "Quantize",
            Self::Activate => "Activate",
            Self::AddNorm => "AddNorm",
            Self::Attend => "Attend",
        }
    }

    fn inputs(&self) -> impl IntoIterator<Item = OperatorInput> {
        let types: &[TensorElementType] = match self {
            Self::Quantize => &[Float32],
            Self::Activate => &[Int32, Float32, Float32],
            Self::AddNorm => &[Int32, Float32, Float32, Float32, Float32, Float32],
            Self::Attend => &[Int32, Float32, Float32, Int64],
        };
        types.iter().map(|kind| OperatorInput::required(*kind))
    }

    fn outputs(&self) -> impl IntoIterator<Item = OperatorOutput> {
        let types: &[TensorElementType] =
            if let Self::AddNorm = self { &[Float32] } else { &[Uint8, Float32] };
        types.iter().map(|kind| OperatorOutput::required(*kind))
    }

    fn create_kernel<'attr>(&self, node: &KernelContext<'attr>) -> ort::Result<BoxedKernel<'attr>> {
        let heads = node.get::<i64>("heads").unwrap_or(1) as usize;
        let epsilon = node.get::<f32>("epsilon").unwrap_or(0.0);
        let operator = *self;
        Ok(Box::new(move |context: &ComputeContext| operator.compute(context, heads, epsilon)))
    }
}

impl Fused {
    fn compute(self, context: &ComputeContext, heads: usize, epsilon: f32) -> ort::Result<()> {
        let missing = || ort::Error::new("an operand is missing");
        let inputs =
            (0..context.num_inputs()?).map(|index| context.input(index)?.ok_or_else(missing));
        let inputs = inputs.collect::<ort::Result<Vec<_>>>()?;
        let floats =
            |index: usize| inputs[index].try_extract_tensor::<f32>().map(|(_, values)| values);
        let product = || -> ort::Result<_> {
            Ok(Product {
                sums: inputs[0].try_extract_tensor()?.1,
                ranges: floats(1)?,
                columns: floats(2)?,
            })
        };
        let shape = inputs[0].shape();
        let (rows, width) =
            (shape[0] as usize, shape[1] as usize / if let Self::Attend = self { 3 } else { 1 });
        let mut output = context.output(0, [rows, width])?.ok_or_else(missing)?;
        if let Self::AddNorm = self {
            kernels::add_norm(
                &product()?,
                floats(3)?,
                [floats(4)?, floats(5)?],
                epsilon,
                output.try_extract_tensor_mut()?.1,
            );
            return Ok(());
        }
        let mut ranges = context.output(1, [rows, 2])?.ok_or_else(missing)?;
        let bytes = &mut Bytes {
            values: output.try_extract_tensor_mut()?.1,
            ranges: ranges.try_extract_tensor_mut()?.1,
        };
        match self {
            Self::Attend => {
                kernels::attend(&product()?, inputs[3].try_extract_tensor()?.1, heads, bytes)
            }
            Self::Activate => kernels::activate(&product()?, bytes),
            _ => kernels::quantize(floats(0)?, width, bytes),
        }
        Ok(())
    }
}
