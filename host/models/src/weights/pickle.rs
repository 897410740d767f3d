//! Reads the part of Python's pickle format that `torch.save` writes. Nothing in it is run: a call
//! is only noted.

use std::collections::HashMap;
use std::io::{BufRead, Read};
use std::rc::Rc;

use anyhow::{Context, Result, bail, ensure};

/// A state dictionary nests six deep.
const DEEPEST: usize = 32;

#[derive(Clone)]
pub enum Object {
    Number(i64),
    /// A string, or the name of a class or function.
    Text(Rc<str>),
    /// A tuple, a list, a dictionary's keys and values in turn, or a callable and its arguments.
    /// With how deeply it nests.
    Items(Rc<Vec<Object>>, usize),
    Other,
}

/// Reads one pickle, and no byte past it.
pub fn read(input: &mut impl BufRead) -> Result<Object> {
    let (mut stack, mut marks) = (Vec::<Object>::new(), Vec::new());
    let mut memory = HashMap::new();
    loop {
        let operation = number(input, 1)? as u8;
        let mut pop = |count: Option<usize>| {
            let start = count.map_or_else(|| marks.pop(), |count| stack.len().checked_sub(count));
            let start = start.filter(|start| *start <= stack.len());
            Ok::<_, anyhow::Error>(stack.split_off(start.context("its pickle is malformed")?))
        };
        let object = match operation {
            b'.' => return Ok(pop(Some(1))?.remove(0)),
            b'(' => {
                marks.push(stack.len());
                continue;
            }
            // The protocol, and a frame's length.
            0x80 | 0x95 => {
                number(input, if operation == 0x80 { 1 } else { 8 })?;
                continue;
            }
            b'K' => Object::Number(number(input, 1)?),
            b'M' => Object::Number(number(input, 2)?),
            b'J' => Object::Number(i64::from(number(input, 4)? as i32)),
            0x8a => Object::Number(number(input, 1).and_then(|length| number(input, length))?),
            b'G' => number(input, 8).map(|_| Object::Other)?,
            b'N' | 0x88 | 0x89 => Object::Other,
            b'U' | 0x8c => text(input, 1)?,
            b'X' | b'T' => text(input, 4)?,
            b'c' => {
                let name = input.take(1000).lines().nth(1).context("its pickle is cut short")??;
                Object::Text(name.into())
            }
            0x93 => pop(Some(2))?.remove(1),
            b')' | b']' | b'}' => items(Vec::new())?,
            b't' => items(pop(None)?)?,
            0x85..=0x87 => items(pop(Some(usize::from(operation - 0x84)))?)?,
            b'R' => match &pop(Some(2))?[..] {
                [Object::Text(name), _] if &**name == "OrderedDict" => items(Vec::new())?,
                [callable, arguments] => items(vec![callable.clone(), arguments.clone()])?,
                _ => unreachable!("two were taken"),
            },
            // A reference to a storage stands for it, and an object's state does not matter.
            b'Q' => continue,
            b'b' => pop(Some(2))?.remove(0),
            b'a' | b's' | b'e' | b'u' => {
                let more = pop(b"as".iter().position(|own| *own == operation).map(|at| at + 1))?;
                let Object::Items(held, _) = pop(Some(1))?.remove(0) else {
                    bail!("its pickle is malformed")
                };
                items([Rc::unwrap_or_clone(held), more].concat())?
            }
            b'q' | b'r' | 0x94 => {
                let key = match operation {
                    0x94 => memory.len() as i64,
                    _ => number(input, if operation == b'q' { 1 } else { 4 })?,
                };
                let top = pop(Some(1))?.remove(0);
                memory.insert(key, top.clone());
                top
            }
            b'h' | b'j' => {
                let key = number(input, if operation == b'h' { 1 } else { 4 })?;
                memory.get(&key).context("its pickle is malformed")?.clone()
            }
            _ => bail!("it holds more than tensors (pickle operation {operation:#04x})"),
        };
        stack.push(object);
    }
}

impl Object {
    /// Empty if it has none.
    pub fn items(&self) -> &[Self] {
        if let Self::Items(items, _) = self { items } else { &[] }
    }

    pub fn size(&self) -> Option<usize> {
        if let Self::Number(number) = self { usize::try_from(*number).ok() } else { None }
    }
}

fn items(items: Vec<Object>) -> Result<Object> {
    let depths =
        items.iter().map(|item| if let Object::Items(_, depth) = item { *depth } else { 0 });
    let depth = 1 + depths.max().unwrap_or(0);
    ensure!(depth <= DEEPEST, "its pickle nests too deeply");
    Ok(Object::Items(Rc::new(items), depth))
}

/// The low 64 bits of so many bytes.
pub fn number(input: &mut impl Read, length: i64) -> Result<i64> {
    let mut bytes = [0; 256];
    input.read_exact(&mut bytes[..length as usize]).context("it is cut short")?;
    Ok(i64::from_le_bytes(*bytes.first_chunk().expect("long enough")))
}

fn text(input: &mut impl Read, length_bytes: i64) -> Result<Object> {
    let (length, mut text) = (number(input, length_bytes)?, String::new());
    input.take(length as u64).read_to_string(&mut text)?;
    Ok(Object::Text(text.into()))
}
