//! Finds the tensors in what `torch.save` writes: a zip archive, or, before PyTorch 1.6 and so in
//! most of OPUS-MT, a run of pickles and then the storages.

use std::collections::HashMap;
use std::fs::File;
use std::io::{BufRead, BufReader, Seek};

use anyhow::{Context, Result, bail, ensure};
use safetensors::Dtype;
use zip::{CompressionMethod, ZipArchive};

use super::Stored;
use super::pickle::{self, Object};

/// A tensor whose offset counts from the start of a storage.
struct View {
    name: String,
    storage: String,
    stored: Stored,
}

/// Where each storage starts in the file.
type Starts = HashMap<String, u64>;

pub fn list(file: &File) -> Result<Vec<(String, Stored)>> {
    let mut input = BufReader::new(file);
    let is_zip = input.fill_buf()?.starts_with(b"PK");
    let (views, starts) = if is_zip { zipped(input)? } else { unzipped(input)? };
    let place = |View { name, storage, stored }| {
        let start = starts.get(&storage).with_context(|| format!("{name} has no data"))?;
        Ok((name, Stored { offset: start.saturating_add(stored.offset), ..stored }))
    };
    views.into_iter().map(place).collect()
}

fn zipped(input: BufReader<&File>) -> Result<(Vec<View>, Starts)> {
    let mut archive = ZipArchive::new(input)?;
    let (mut all, mut starts) = (Vec::new(), Starts::new());
    for index in 0..archive.len() {
        let entry = archive.by_index_raw(index)?;
        ensure!(entry.compression() == CompressionMethod::Stored, "it is compressed");
        let name = String::from_utf8_lossy(entry.name_raw()).into_owned();
        if let Some((_, storage)) = name.rsplit_once("/data/") {
            starts.extend(entry.data_start().map(|start| (storage.to_owned(), start)));
        } else if name.ends_with("/data.pkl") {
            all = views(&pickle::read(&mut BufReader::new(entry))?)?;
        }
    }
    Ok((all, starts))
}

fn unzipped(mut input: BufReader<&File>) -> Result<(Vec<View>, Starts)> {
    ensure!(input.fill_buf()?.starts_with(&[0x80]), "it is neither a zip archive nor a pickle");
    // A magic number, a version and facts about the machine.
    for _ in 0..3 {
        pickle::read(&mut input)?;
    }
    let views = views(&pickle::read(&mut input)?)?;
    let mut starts = Starts::new();
    for key in pickle::read(&mut input)?.items() {
        let is_named = |view: &&View| matches!(key, Object::Text(key) if **key == view.storage);
        let view = views.iter().find(is_named).context("it holds more than a model's tensors")?;
        let count = pickle::number(&mut input, 8)?;
        starts.insert(view.storage.clone(), input.stream_position()?);
        input.seek_relative(count.saturating_mul(view.stored.dtype.bitsize() as i64 / 8))?;
    }
    Ok((views, starts))
}

fn views(state: &Object) -> Result<Vec<View>> {
    let entries = state.items().as_chunks().0.iter();
    let named = entries.filter_map(|[key, value]| match (key, value.items()) {
        (Object::Text(name), [Object::Text(call), arguments]) if call.starts_with("_rebuild_") => {
            Some(view(name, arguments.items()).with_context(|| format!("reading {name}")))
        }
        _ => None,
    });
    named.collect()
}

fn view(name: &str, arguments: &[Object]) -> Result<View> {
    let [storage, start, shape, strides, ..] = arguments else {
        // A parameter wraps its tensor.
        let inner = arguments.first().and_then(|tensor| tensor.items().get(1));
        return view(name, inner.context("it is no tensor")?.items());
    };
    let [_, Object::Text(class), Object::Text(storage), ..] = storage.items() else {
        bail!("it is no tensor")
    };
    let dtype = match class.trim_end_matches("Storage") {
        "Float" => Dtype::F32,
        "Half" => Dtype::F16,
        "BFloat16" => Dtype::BF16,
        "Double" => Dtype::F64,
        "Long" => Dtype::I64,
        "Int" => Dtype::I32,
        "Byte" | "Char" | "Bool" => Dtype::U8,
        other => bail!("its type is {other}"),
    };
    let sizes = |list: &Object| list.items().iter().map(Object::size).collect::<Option<Vec<_>>>();
    let (Some(start), Some(shape), Some(strides)) = (start.size(), sizes(shape), sizes(strides))
    else {
        bail!("its shape is malformed")
    };
    let mut row = 1usize;
    for (size, stride) in shape.iter().zip(strides).rev() {
        ensure!(*size == 1 || stride == row, "it is not stored row by row; save it as safetensors");
        row = row.saturating_mul(*size);
    }
    let offset = (start as u64).saturating_mul(dtype.bitsize() as u64 / 8);
    Ok(View {
        name: name.into(),
        storage: storage.to_string(),
        stored: Stored { offset, dtype, shape },
    })
}
