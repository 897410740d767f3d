//! Writes an ONNX model: the few messages of `onnx.proto` that a graph needs, and a builder.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::Result;
use prost::Message;

use super::multiply::Kernel;

pub const MODEL_FILE: &str = "model.onnx";
const WEIGHTS_FILE: &str = "weights.bin";
/// Weights start on a page, so that the runtime can map them.
const ALIGNMENT: usize = 4096;

/// `TensorProto.DataType`.
#[derive(Clone, Copy, PartialEq)]
pub enum Type {
    F32 = 1,
    I8 = 3,
    U16 = 4,
    I32 = 6,
    I64 = 7,
    F16 = 10,
}

pub enum Attribute<'a> {
    Int(i64),
    Ints(&'a [i64]),
    Float(f32),
    Text(&'a str),
}

/// Values are known by their names, which the builder makes up.
pub struct Builder {
    dir: PathBuf,
    graph: Graph,
    weights: File,
    weights_size: usize,
    pub(super) kernel: Option<&'static Kernel>,
}

impl Builder {
    pub fn new(dir: &Path) -> Result<Self> {
        fs::create_dir_all(dir)?;
        let graph = Graph { name: "sangam".into(), ..Graph::default() };
        Ok(Self {
            dir: dir.into(),
            graph,
            weights: File::create(dir.join(WEIGHTS_FILE))?,
            weights_size: 0,
            kernel: Kernel::best(),
        })
    }

    pub fn for_translator(self) -> Self {
        Self { kernel: self.kernel.filter(|kernel| kernel.translates), ..self }
    }

    pub fn input(&mut self, name: &str, kind: Type, dims: &[&str]) {
        let dim = dims.iter().map(|name| Dimension { name: name.to_string() }).collect();
        self.graph.input.push(value_info(name, kind, Some(Shape { dim })));
    }

    pub fn constant(&mut self, kind: Type, shape: &[usize], bytes: &[u8]) -> Result<String> {
        let name = format!("c{}", self.graph.initializer.len());
        let dims = shape.iter().map(|size| *size as i64).collect();
        let mut tensor =
            Tensor { name: name.clone(), dims, data_type: kind as i32, ..Tensor::default() };
        if bytes.len() < ALIGNMENT {
            tensor.raw_data = bytes.to_vec();
        } else {
            let entries = [
                ("location", WEIGHTS_FILE.into()),
                ("offset", self.weights_size.to_string()),
                ("length", bytes.len().to_string()),
            ];
            tensor.external_data =
                entries.map(|(key, value)| Entry { key: key.into(), value }).to_vec();
            tensor.data_location = 1;
            let padded = bytes.len().next_multiple_of(ALIGNMENT);
            self.weights.write_all(bytes)?;
            self.weights.write_all(&vec![0; padded - bytes.len()])?;
            self.weights_size += padded;
        }
        self.graph.initializer.push(tensor);
        Ok(name)
    }

    pub fn integers(&mut self, values: &[i64]) -> Result<String> {
        self.constant(Type::I64, &[values.len()], bytemuck::cast_slice(values))
    }

    pub fn op(&mut self, op: &str, inputs: &[&str], attributes: &[(&str, Attribute)]) -> String {
        let [output] = self.node(op, inputs, attributes);
        output
    }

    /// `op` is `Name` or `domain:Name`.
    pub fn node<const N: usize>(
        &mut self,
        op: &str,
        inputs: &[&str],
        attributes: &[(&str, Attribute)],
    ) -> [String; N] {
        let (domain, op_type) = op.split_once(':').unwrap_or(("", op));
        let name = format!("{op_type}{}", self.graph.node.len());
        let outputs = std::array::from_fn(|i| format!("{name}.{i}"));
        let attribute = |(name, value): &(&str, Attribute)| {
            let named = AttributeProto { name: name.to_string(), ..AttributeProto::default() };
            match *value {
                Attribute::Float(value) => AttributeProto { f: Some(value), kind: 1, ..named },
                Attribute::Int(value) => AttributeProto { i: Some(value), kind: 2, ..named },
                Attribute::Ints(values) => AttributeProto { ints: values.into(), kind: 7, ..named },
                Attribute::Text(value) => {
                    AttributeProto { s: Some(value.into()), kind: 3, ..named }
                }
            }
        };
        self.graph.node.push(Node {
            input: inputs.iter().map(ToString::to_string).collect(),
            output: outputs.to_vec(),
            name,
            op_type: op_type.into(),
            attribute: attributes.iter().map(attribute).collect(),
            domain: domain.into(),
        });
        outputs
    }

    pub fn output(&mut self, name: &str, kind: Type, value: &str) {
        self.op("Identity", &[value], &[]);
        self.graph.node.last_mut().expect("just added").output = vec![name.into()];
        self.graph.output.push(value_info(name, kind, None));
    }

    pub fn finish(self) -> Result<()> {
        let sets = [("", 20), ("com.microsoft", 1), (super::operators::DOMAIN, 1)];
        let opset_import =
            sets.map(|(domain, version)| OperatorSet { domain: domain.into(), version }).to_vec();
        fs::write(
            self.dir.join(MODEL_FILE),
            Model { ir_version: 9, graph: Some(self.graph), opset_import }.encode_to_vec(),
        )?;
        File::open(self.dir.join(MODEL_FILE))?.sync_all()?;
        Ok(self.weights.sync_all()?)
    }
}

fn value_info(name: &str, kind: Type, shape: Option<Shape>) -> ValueInfo {
    let tensor = Some(TensorType { element: kind as i32, shape });
    ValueInfo { name: name.into(), kind: Some(TypeProto { tensor }) }
}

macro_rules! messages {
    ($($name:ident { $($field:ident: $type:ty = [$($wire:tt)*]),* $(,)? })*) => {$(
        #[derive(Clone, PartialEq, Message)]
        struct $name { $(#[prost($($wire)*)] $field: $type),* }
    )*};
}

messages! {
    Model {
        ir_version: i64 = [int64, tag = "1"],
        graph: Option<Graph> = [message, optional, tag = "7"],
        opset_import: Vec<OperatorSet> = [message, repeated, tag = "8"],
    }
    OperatorSet { domain: String = [string, tag = "1"], version: i64 = [int64, tag = "2"] }
    Graph {
        node: Vec<Node> = [message, repeated, tag = "1"],
        name: String = [string, tag = "2"],
        initializer: Vec<Tensor> = [message, repeated, tag = "5"],
        input: Vec<ValueInfo> = [message, repeated, tag = "11"],
        output: Vec<ValueInfo> = [message, repeated, tag = "12"],
    }
    Node {
        input: Vec<String> = [string, repeated, tag = "1"],
        output: Vec<String> = [string, repeated, tag = "2"],
        name: String = [string, tag = "3"],
        op_type: String = [string, tag = "4"],
        attribute: Vec<AttributeProto> = [message, repeated, tag = "5"],
        domain: String = [string, tag = "7"],
    }
    AttributeProto {
        name: String = [string, tag = "1"],
        f: Option<f32> = [float, optional, tag = "2"],
        i: Option<i64> = [int64, optional, tag = "3"],
        s: Option<String> = [string, optional, tag = "4"],
        ints: Vec<i64> = [int64, repeated, packed = "false", tag = "8"],
        kind: i32 = [int32, tag = "20"],
    }
    Tensor {
        dims: Vec<i64> = [int64, repeated, tag = "1"],
        data_type: i32 = [int32, tag = "2"],
        name: String = [string, tag = "8"],
        raw_data: Vec<u8> = [bytes = "vec", tag = "9"],
        external_data: Vec<Entry> = [message, repeated, tag = "13"],
        data_location: i32 = [int32, tag = "14"],
    }
    Entry { key: String = [string, tag = "1"], value: String = [string, tag = "2"] }
    ValueInfo { name: String = [string, tag = "1"], kind: Option<TypeProto> = [message, optional, tag = "2"] }
    TypeProto { tensor: Option<TensorType> = [message, optional, tag = "1"] }
    TensorType { element: i32 = [int32, tag = "1"], shape: Option<Shape> = [message, optional, tag = "2"] }
    Shape { dim: Vec<Dimension> = [message, repeated, tag = "1"] }
    Dimension { name: String = [string, tag = "2"] }
}
