//! ONNX Runtime: loading it, and running a graph.

use std::ffi::CString;
use std::path::{Path, PathBuf};
use std::ptr::{self, NonNull};
use std::sync::{Mutex, OnceLock};

use anyhow::{Context, Result, anyhow};
use ort::AsPointer;
use ort::environment::Environment;
use ort::memory::{AllocationDevice, Allocator, AllocatorType, MemoryInfo, MemoryType};
use ort::value::{
    DynTensor, DynValue, PrimitiveTensorElementType, TensorElementType, TensorRef, ValueRef,
};

use super::Type;
use super::builder::MODEL_FILE;

/// A loaded graph. All workers run this one session, so its weights are in memory once.
pub struct Session {
    inner: ort::session::Session,
    cuda: bool,
}

pub struct Input<'a>(ValueRef<'a>);

/// What a graph gave.
pub struct Output(DynValue);

/// Memory where a graph runs, for outputs that only go into another run. It must outlive them.
pub struct Room(Allocator);

impl Session {
    pub fn load(dir: &Path, cuda: bool) -> Result<Self> {
        // Two sessions that register our operators at once trip over each other.
        static LOADING: Mutex<()> = Mutex::new(());
        let _alone = LOADING.lock().expect("no panic");
        let (environment, model) = (environment()?, dir.join(MODEL_FILE));
        let load = || -> ort::Result<_> {
            // A thread for each batch beats several threads on one. Shapes never repeat, so a plan
            // of memory for each would only pile up.
            let mut builder = ort::session::Session::builder(environment)?
                .with_intra_threads(1)?
                .with_memory_pattern(false)?
                .with_operators(super::operators::all()?)?;
            if cuda {
                builder = builder.with_execution_providers([cuda_provider()])?;
            }
            builder.commit_from_file(&model)
        };
        Ok(Self { inner: load().with_context(|| format!("loading {}", model.display()))?, cuda })
    }

    /// An output goes into the tensor that is given for it, or else into the host's memory.
    // `ort` wants a session to itself for a run, which would cost a copy of the weights per core.
    #[allow(unsafe_code)]
    pub fn run(
        &self,
        inputs: &[(&str, Input)],
        outputs: Vec<(&str, Option<Output>)>,
    ) -> Result<Vec<Output>> {
        let names = inputs.iter().map(|own| own.0).chain(outputs.iter().map(|own| own.0));
        let names = names.map(CString::new).collect::<Result<Vec<_>, _>>()?;
        let names = Vec::from_iter(names.iter().map(|name| name.as_ptr()));
        let values = Vec::from_iter(inputs.iter().map(|(_, input)| input.0.ptr()));
        let mut results = Vec::from_iter(outputs.iter().map(|(_, given)| {
            given.as_ref().map_or(ptr::null_mut(), |given| given.0.ptr().cast_mut())
        }));
        // SAFETY: ONNX Runtime allows concurrent `Run` calls on one session with the CPU and CUDA
        // providers. The names and values outlive the call, which writes only to outputs that we
        // own, and we own those that it makes.
        unsafe {
            ort::Error::result_from_status((ort::api().Run)(
                self.inner.ptr().cast_mut(),
                ptr::null(),
                names.as_ptr(),
                values.as_ptr(),
                inputs.len(),
                names[inputs.len()..].as_ptr(),
                outputs.len(),
                results.as_mut_ptr(),
            ))?;
            let own = |((_, given), result): ((_, Option<Output>), _)| {
                let result = NonNull::new(result).context("the graph gave no output")?;
                let made = || Output(DynValue::from_ptr(result, Some(self.inner.allocator())));
                Ok(given.unwrap_or_else(made))
            };
            outputs.into_iter().zip(results).map(own).collect()
        }
    }

    pub fn room(&self) -> Result<Room> {
        let device = if self.cuda { AllocationDevice::CUDA } else { AllocationDevice::CPU };
        let memory = MemoryInfo::new(device, 0, AllocatorType::Arena, MemoryType::Default)?;
        Ok(Room(Allocator::new(&self.inner, memory)?))
    }
}

impl<'a> Input<'a> {
    pub fn new<T: PrimitiveTensorElementType + Clone + std::fmt::Debug + 'static>(
        shape: &[usize],
        values: &'a [T],
    ) -> Result<Self> {
        Ok(Self(TensorRef::from_array_view((shape.to_vec(), values))?.into_dyn()))
    }
}

impl Output {
    pub fn read<T: PrimitiveTensorElementType>(&self) -> Result<&[T]> {
        Ok(self.0.try_extract_tensor()?.1)
    }

    pub fn last_two(outputs: &mut Vec<Self>) -> [Self; 2] {
        let [last, other] = [(); 2].map(|()| outputs.pop().expect("two at least"));
        [other, last]
    }

    pub fn as_input(&self) -> Input<'_> {
        Input(self.0.view())
    }
}

impl Room {
    /// Of floats, in half precision if `kind` says so.
    pub fn tensor(&self, kind: Type, shape: &[usize]) -> Result<Output> {
        let kind =
            if kind == Type::F16 { TensorElementType::Float16 } else { TensorElementType::Float32 };
        Ok(Output(DynTensor::new(&self.0, kind, shape)?.into_dyn()))
    }
}

/// Loads ONNX Runtime, and says which file that is.
pub fn runtime() -> Result<String> {
    environment()?;
    let library = library()?;
    Ok(library.canonicalize().unwrap_or(library).display().to_string())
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

/// The one that the user names, else the release archive's, set-up's or the system's.
fn library() -> Result<PathBuf> {
    if let Some(path) = std::env::var_os("ORT_DYLIB_PATH") {
        return Ok(path.into());
    }
    let name = format!("libonnxruntime{}", std::env::consts::DLL_SUFFIX);
    let packed = std::env::current_exe().map(|own| own.with_file_name("../lib/sangam")).ok();
    let installed = crate::tools_dir().map(|dir| dir.join("onnxruntime")).ok();
    let mut paths = packed.into_iter().chain(installed).map(|dir| dir.join(&name));
    Ok(paths.find(|path| path.exists()).unwrap_or(name.into()))
}
