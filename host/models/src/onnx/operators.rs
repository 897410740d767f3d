//! Offers our kernels to ONNX Runtime as operators.

use ort::operator::{
    BoxedKernel, ComputeContext, KernelContext, Operator, OperatorDomain, OperatorInput,
    OperatorOutput,
};
use ort::value::TensorElementType::{self, Float32, Int8, Int32, Int64, Uint8, Uint16};
use ort::value::{PrimitiveTensorElementType, ValueRef, ValueRefMut};

use super::attention::{self, Heads};
use super::kernels::{self, Activation, Bytes, Norm, Product};
use super::multiply::Kernel;

pub const DOMAIN: &str = "sangam";

type Types = &'static [TensorElementType];

/// An operator. If its first input is of sums, the first three are a [`Product`]'s parts.
#[derive(Clone, Copy)]
struct Fused {
    name: &'static str,
    inputs: &'static [Types],
    outputs: &'static [Types],
    compute: fn(&Call) -> ort::Result<()>,
}

const PRODUCT: Types = &[Int32, Float32, Float32];
const BYTES: Types = &[Uint8, Float32];
const FLOATS: Types = &[Float32];
/// A scale and a shift.
const NORM: Types = &[Float32, Float32];
/// Rows of keys and values, and which of them count.
const KEPT: Types = &[Uint16, Int64];

const OPERATORS: [Fused; 12] = [
    Fused {
        name: "Multiply",
        inputs: &[&[Uint8, Int8, Float32]],
        outputs: &[&[Int32]],
        compute: |call| {
            let mut sums = call.output(0, call.input::<f32>(2)?.len() / 3)?;
            let kernel = Kernel::best().expect("the graph was prepared on this CPU");
            kernel.multiply(call.input(0)?, call.input(1)?, call.width, values(&mut sums)?);
            Ok(())
        },
    },
    Fused {
        name: "Rotate",
        inputs: &[FLOATS],
        outputs: &[FLOATS],
        compute: |call| {
            let mut out = call.output(0, call.width)?;
            let out = values(&mut out)?;
            out.copy_from_slice(call.input(0)?);
            out.chunks_exact_mut(call.width).for_each(kernels::rotate);
            Ok(())
        },
    },
    Fused {
        name: "Quantize",
        inputs: &[FLOATS],
        outputs: &[BYTES],
        compute: |call| {
            let rows = call.input(0)?;
            call.give_bytes(call.width, |out| kernels::quantize(rows, call.width, out))
        },
    },
    Fused {
        name: "Activate",
        inputs: &[PRODUCT],
        outputs: &[BYTES],
        compute: |call| {
            let (product, Attributes { function, gated, .. }) = (call.product()?, call.attributes);
            let width = if gated { call.width / 2 } else { call.width };
            call.give_bytes(width, |out| kernels::activate(&product, function, out))
        },
    },
    Fused {
        name: "Add",
        inputs: &[PRODUCT, FLOATS],
        outputs: &[FLOATS],
        compute: |call| {
            let mut out = call.output(0, call.width)?;
            kernels::add(&call.product()?, call.input(3)?, None, values(&mut out)?);
            Ok(())
        },
    },
    Fused {
        name: "AddNorm",
        inputs: &[PRODUCT, FLOATS, NORM],
        outputs: &[FLOATS],
        compute: |call| {
            let (norm, mut out) = (call.norm(4)?, call.output(0, call.width)?);
            kernels::add(&call.product()?, call.input(3)?, Some(&norm), values(&mut out)?);
            Ok(())
        },
    },
    Fused {
        name: "Norm",
        inputs: &[FLOATS, NORM],
        outputs: &[FLOATS],
        compute: |call| {
            let mut out = call.output(0, call.width)?;
            kernels::normalize(call.input(0)?, &call.norm(1)?, values(&mut out)?);
            Ok(())
        },
    },
    Fused {
        name: "Attend",
        inputs: &[PRODUCT, FLOATS, &[Int64]],
        outputs: &[BYTES],
        compute: |call| {
            let (product, heads, starts) = (call.product()?, call.heads()?, call.input(4)?);
            call.give_bytes(call.width / 3, |out| attention::attend(&product, starts, heads, out))
        },
    },
    Fused {
        name: "Keep",
        inputs: &[PRODUCT],
        outputs: &[&[Uint16]],
        compute: |call| {
            attention::keep(&call.product()?, values(&mut call.output(0, call.width)?)?);
            Ok(())
        },
    },
    Fused {
        name: "AttendPast",
        inputs: &[PRODUCT, FLOATS, KEPT],
        outputs: &[BYTES, &[Uint16]],
        compute: |call| {
            let (product, heads, past) = (call.product()?, call.heads()?, call.kept()?);
            let mut present = call.output(2, call.width / 3 * 2)?;
            let present = values(&mut present)?;
            call.give_bytes(call.width / 3, |out| {
                attention::attend_past(&product, past, heads, present, out)
            })
        },
    },
    Fused {
        name: "AttendSource",
        inputs: &[PRODUCT, FLOATS, KEPT],
        outputs: &[BYTES],
        compute: |call| {
            let (product, heads, source) = (call.product()?, call.heads()?, call.kept()?);
            call.give_bytes(call.width, |out| {
                attention::attend_source(&product, source, heads, out)
            })
        },
    },
    Fused {
        name: "Best",
        inputs: &[PRODUCT, &[Int64]],
        outputs: &[&[Float32, Int64]],
        compute: |call| {
            let count = call.input::<i64>(3)?[0] as usize;
            let (mut scores, mut tokens) = (call.output(0, count)?, call.output(1, count)?);
            kernels::best(&call.product()?, values(&mut tokens)?, values(&mut scores)?);
            Ok(())
        },
    },
];

pub fn all() -> ort::Result<OperatorDomain> {
    OPERATORS.into_iter().try_fold(OperatorDomain::new(DOMAIN)?, OperatorDomain::add)
}

#[derive(Clone, Copy)]
struct Attributes {
    heads: usize,
    epsilon: f32,
    function: Activation,
    gated: bool,
}

struct Call<'a> {
    context: &'a ComputeContext,
    attributes: Attributes,
    inputs: Vec<ValueRef<'a>>,
    /// Both of the first input.
    rows: usize,
    width: usize,
}

impl Operator for Fused {
    type Kernel<'attr> = BoxedKernel<'attr>;

    fn name(&self) -> &str {
        self.name
    }

    fn inputs(&self) -> impl IntoIterator<Item = OperatorInput> {
        self.inputs.concat().into_iter().map(OperatorInput::required)
    }

    fn outputs(&self) -> impl IntoIterator<Item = OperatorOutput> {
        self.outputs.concat().into_iter().map(OperatorOutput::required)
    }

    fn create_kernel<'attr>(&self, node: &KernelContext<'attr>) -> ort::Result<BoxedKernel<'attr>> {
        let attributes = Attributes {
            heads: node.get::<i64>("heads").unwrap_or(1) as usize,
            epsilon: node.get("epsilon").unwrap_or(0.0),
            function: match node.get::<String>("function").unwrap_or_default().as_str() {
                "relu" => Activation::Relu,
                "swish" => Activation::Swish,
                _ => Activation::Gelu,
            },
            gated: node.get::<i64>("gated").unwrap_or(0) != 0,
        };
        let compute = self.compute;
        Ok(Box::new(move |context: &ComputeContext| {
            let inputs =
                (0..context.num_inputs()?).map(|at| context.input(at)?.ok_or_else(missing));
            let inputs = inputs.collect::<ort::Result<Vec<_>>>()?;
            let (rows, width) = (inputs[0].shape()[0] as usize, inputs[0].shape()[1] as usize);
            compute(&Call { context, attributes, inputs, rows, width })
        }))
    }
}

impl Call<'_> {
    fn input<T: PrimitiveTensorElementType>(&self, index: usize) -> ort::Result<&[T]> {
        Ok(self.inputs[index].try_extract_tensor()?.1)
    }

    fn product(&self) -> ort::Result<Product<'_>> {
        Ok(Product { sums: self.input(0)?, ranges: self.input(1)?, columns: self.input(2)? })
    }

    fn norm(&self, index: usize) -> ort::Result<Norm<'_>> {
        let epsilon = self.attributes.epsilon;
        Ok(Norm { scale: self.input(index)?, shift: self.input(index + 1)?, epsilon })
    }

    fn heads(&self) -> ort::Result<Heads<'_>> {
        Ok(Heads { count: self.attributes.heads, bias: self.input(3)? })
    }

    fn kept(&self) -> ort::Result<(&[u16], &[i64])> {
        Ok((self.input(4)?, self.input(5)?))
    }

    fn output(&self, index: usize, width: usize) -> ort::Result<ValueRefMut<'_>> {
        self.context.output(index, [self.rows, width])?.ok_or_else(missing)
    }

    fn give_bytes(&self, width: usize, fill: impl FnOnce(&mut Bytes)) -> ort::Result<()> {
        let (mut bytes, mut ranges) = (self.output(0, width)?, self.output(1, 2)?);
        fill(&mut Bytes { values: values(&mut bytes)?, ranges: values(&mut ranges)? });
        Ok(())
    }
}

fn values<'a, T: PrimitiveTensorElementType>(
    output: &'a mut ValueRefMut,
) -> ort::Result<&'a mut [T]> {
    Ok(output.try_extract_tensor_mut()?.1)
}

fn missing() -> ort::Error {
    ort::Error::new("an operand is missing")
}
