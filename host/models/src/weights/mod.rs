//! A checkpoint's tensors, from safetensors or PyTorch files, whole or in shards.
//!
//! They are read piece by piece: LaBSE's word table alone is 1.5 GB, and a run needs few of its rows.

mod pickle;
mod torch;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs::File;
use std::io::{BufReader, Read};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use half::{bf16, f16};
use safetensors::Dtype;
use safetensors::tensor::Metadata;
use serde::Deserialize;

use crate::hub::{Repository, read_json};

pub struct Weights {
    model: String,
    files: Vec<(PathBuf, File)>,
    /// Each with its place in `files`.
    tensors: HashMap<String, (usize, Stored)>,
}

pub struct Tensor {
    pub shape: Vec<usize>,
    pub values: Vec<f32>,
}

pub struct Linear {
    /// A row for each output.
    pub matrix: Vec<f32>,
    pub biases: Vec<f32>,
}

/// Where a tensor lies in its file, row by row.
struct Stored {
    offset: u64,
    dtype: Dtype,
    shape: Vec<usize>,
}

type List = fn(&File) -> Result<Vec<(String, Stored)>>;

#[derive(Deserialize)]
struct Shards {
    weight_map: BTreeMap<String, String>,
}

impl Weights {
    /// `folder` is empty, or ends in a slash.
    pub fn open(repository: &Repository, folder: &str) -> Result<Self> {
        let formats: [(&str, &str, List); 2] = [
            ("model.safetensors", "safetensors", list_safetensors),
            ("pytorch_model.bin", "PyTorch", torch::list),
        ];
        for (name, format, list) in formats {
            let paths = if let Some(path) = repository.find(&format!("{folder}{name}"))? {
                vec![path]
            } else if let Some(index) = repository.find(&format!("{folder}{name}.index.json"))? {
                let shards =
                    BTreeSet::from_iter(read_json::<Shards>(&index)?.weight_map.into_values());
                let shards = shards.iter().map(|own| repository.require(&format!("{folder}{own}")));
                shards.collect::<Result<_>>()?
            } else {
                continue;
            };
            let mut weights =
                Self { model: repository.name.clone(), files: Vec::new(), tensors: HashMap::new() };
            for path in paths {
                let context = format!("{} is no whole {format} file", path.display());
                weights.add(path, list).context(context)?;
            }
            return Ok(weights);
        }
        bail!("model {} has no {folder}model.safetensors or pytorch_model.bin", repository.name)
    }

    fn add(&mut self, path: PathBuf, list: List) -> Result<()> {
        let file = File::open(&path)?;
        let length = file.metadata()?.len();
        for (name, stored) in list(&file)? {
            let bits = stored.dtype.bitsize() as u64;
            let bits =
                stored.shape.iter().fold(bits, |bits, size| bits.saturating_mul(*size as u64));
            ensure!(stored.offset.saturating_add(bits / 8) <= length, "the file is cut short");
            // A checkpoint with a task head prefixes its body's names, and old ones say gamma and beta.
            let plain =
                ["bert.", "roberta.", "model."].iter().find_map(|own| name.strip_prefix(own));
            let plain = plain
                .unwrap_or(&name)
                .replace("LayerNorm.gamma", "LayerNorm.weight")
                .replace("LayerNorm.beta", "LayerNorm.bias");
            self.tensors.insert(plain, (self.files.len(), stored));
        }
        self.files.push((path, file));
        Ok(())
    }

    pub fn paths(&self) -> impl Iterator<Item = PathBuf> {
        self.files.iter().map(|(path, _)| path.clone())
    }

    pub fn has(&self, name: &str) -> bool {
        self.tensors.contains_key(name)
    }

    pub fn shape(&self, name: &str) -> Result<&[usize]> {
        Ok(&self.stored(name)?.1.shape)
    }

    pub fn tensor(&self, name: &str) -> Result<Tensor> {
        let shape = self.shape(name)?.to_vec();
        let mut values = vec![0.0; shape.iter().product()];
        self.read(name, 0, &mut values)?;
        Ok(Tensor { shape, values })
    }

    /// Those rows of a table, end to end.
    pub fn rows(&self, name: &str, rows: &[u32]) -> Result<Vec<f32>> {
        let width = self.shape(name)?.last().map_or(1, |width| 1.max(*width));
        let mut values = vec![0.0; rows.len() * width];
        for (row, out) in rows.iter().zip(values.chunks_exact_mut(width)) {
            self.read(name, *row as usize * width, out)?;
        }
        Ok(values)
    }

    /// The named layers side by side. One without biases gets zeros.
    pub fn linear(&self, layers: &[impl AsRef<str>]) -> Result<Linear> {
        let mut all = Linear { matrix: Vec::new(), biases: Vec::new() };
        for layer in layers.iter().map(AsRef::as_ref) {
            let (matrix, bias) =
                (self.tensor(&format!("{layer}.weight"))?, format!("{layer}.bias"));
            let [outputs @ (1..), (1..)] = matrix.shape[..] else {
                bail!("{layer} in model {} is no matrix", self.model)
            };
            all.matrix.extend(matrix.values);
            all.biases.extend(match self.has(&bias) {
                true => self.tensor(&bias)?.values,
                false => vec![0.0; outputs],
            });
        }
        Ok(all)
    }

    /// Fills `out` with the tensor's values from the `start`th on.
    fn read(&self, name: &str, start: usize, out: &mut [f32]) -> Result<()> {
        let (file, Stored { offset, dtype, shape }) = self.stored(name)?;
        let (path, file) = &self.files[*file];
        ensure!(
            start + out.len() <= shape.iter().product(),
            "{name} in {} is too small",
            path.display()
        );
        let offset = offset + (start * dtype.bitsize() / 8) as u64;
        let widen: fn(u16) -> f32 = match dtype {
            Dtype::F32 => return Ok(file.read_exact_at(bytemuck::cast_slice_mut(out), offset)?),
            Dtype::F16 => |bits| f16::from_bits(bits).to_f32(),
            Dtype::BF16 => |bits| bf16::from_bits(bits).to_f32(),
            other => bail!("{name} in {} is {other}, not a float", path.display()),
        };
        let mut halves = vec![0u16; out.len()];
        file.read_exact_at(bytemuck::cast_slice_mut(&mut halves), offset)?;
        out.iter_mut().zip(halves).for_each(|(out, bits)| *out = widen(bits));
        Ok(())
    }

    fn stored(&self, name: &str) -> Result<&(usize, Stored)> {
        self.tensors.get(name).with_context(|| format!("model {} has no tensor {name}", self.model))
    }
}

impl Linear {
    /// How many inputs it has.
    pub fn depth(&self) -> usize {
        self.matrix.len() / self.biases.len()
    }

    /// Multiplies the first `outputs` by `factor`.
    pub fn scale_first(&mut self, outputs: usize, factor: f32) {
        let depth = self.depth();
        let weights = self.matrix.iter_mut().take(outputs * depth);
        weights.chain(self.biases.iter_mut().take(outputs)).for_each(|value| *value *= factor);
    }
}

fn list_safetensors(mut file: &File) -> Result<Vec<(String, Stored)>> {
    let mut length = [0; 8];
    file.read_exact(&mut length)?;
    let length = u64::from_le_bytes(length);
    let header: Metadata = serde_json::from_reader(BufReader::new(file.take(length)))?;
    let tensors = header.tensors().into_iter().map(|(name, info)| {
        let offset = length.saturating_add(8).saturating_add(info.data_offsets.0 as u64);
        (name, Stored { offset, dtype: info.dtype, shape: info.shape.clone() })
    });
    Ok(tensors.collect())
}
