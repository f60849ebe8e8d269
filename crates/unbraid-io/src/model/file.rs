//! Any serde value as a safetensors file. Arrays become tensors; all else goes in one JSON
//! metadata entry, which refers to them by name.
//!
//! Values pass through CBOR's tree rather than JSON's, because that keeps NaN and infinity.

use std::collections::{BTreeMap, HashMap};
use std::io;

use ciborium::Value as Tree;
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};
use twox_hash::XxHash64;

use crate::error::{bail, ensure, invalid};
use crate::limits::{HEADER_BYTES, MODEL_BYTES};

/// The newest version of the format that can be read, and the one that is written.
const VERSION: u64 = 1;
const ENTRY: &str = "unbraid";
/// The only key of an object that stands for an array.
const TENSOR: &str = "$tensor";
/// The only key of an object that stands for NaN or an infinity.
const FLOAT: &str = "$float";
/// Stands in for the checksum while that is computed.
const BLANK: &str = "0000000000000000";
const DAMAGED: &str = "it is damaged or cut short; copy or save it again";

#[derive(Serialize, Deserialize)]
struct Entry {
    version: u64,
    /// XXH64 of the whole file.
    checksum: String,
    model: Json,
}

struct Tensor {
    dtype: Dtype,
    shape: Vec<usize>,
    bytes: Vec<u8>,
}

pub fn is_model(opening: &[u8]) -> bool {
    opening.get(4..10) == Some(b"\0\0\0\0{\"")
}

pub fn encode(value: &impl Serialize) -> io::Result<Vec<u8>> {
    let mut tensors = BTreeMap::new();
    let model = lift(Tree::serialized(value).map_err(invalid)?, "", &mut |name, tensor| {
        ensure!(tensors.insert(name.to_owned(), tensor).is_none(), "two arrays are named {name}");
        Ok(json!({ TENSOR: name }))
    })?;
    let entry = serde_json::to_string(&Entry { version: VERSION, checksum: BLANK.into(), model })?;
    let views = tensors.iter().map(|(name, tensor)| {
        Ok((name, TensorView::new(tensor.dtype, tensor.shape.clone(), &tensor.bytes)?))
    });
    let views = views.collect::<Result<Vec<_>, safetensors::SafeTensorError>>().map_err(invalid)?;
    let mut bytes = safetensors::serialize(views, Some(HashMap::from([(ENTRY.into(), entry)])))
        .map_err(invalid)?;
    check_size(&bytes)?;
    let (at, sum) = checksum(&bytes, BLANK).expect("the blank was just written");
    bytes[at..at + BLANK.len()].copy_from_slice(sum.as_bytes());
    Ok(bytes)
}

pub fn outline(value: &impl Serialize) -> io::Result<Json> {
    lift(Tree::serialized(value).map_err(invalid)?, "", &mut |_, tensor| {
        Ok(json!(format!("{} {:?}", tensor.dtype, tensor.shape)))
    })
}

pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> io::Result<T> {
    ensure!(is_model(bytes), "it is not a saved model");
    check_size(bytes)?;
    let (_, metadata) = SafeTensors::read_metadata(bytes).map_err(|_| invalid(DAMAGED))?;
    let Some(entry) = metadata.metadata().as_ref().and_then(|entries| entries.get(ENTRY)) else {
        bail!("it is a safetensors file, but not one of unbraid's models");
    };
    let entry: Entry = serde_json::from_str(entry).map_err(|_| invalid(DAMAGED))?;
    let intact = checksum(bytes, &entry.checksum).is_some_and(|(_, sum)| sum == entry.checksum);
    ensure!(intact, "{DAMAGED}");
    ensure!(
        entry.version <= VERSION,
        "a newer version of unbraid saved it (format {}); update to open it",
        entry.version
    );
    let mut tensors =
        SafeTensors::deserialize(bytes).map_err(invalid)?.tensors().into_iter().collect();
    lower(entry.model, &mut tensors)?.deserialized().map_err(
        |ciborium::value::Error::Custom(reason)| {
            invalid(format!(
                "its contents are not those of a model that this version knows: {reason}"
            ))
        },
    )
}

fn check_size(bytes: &[u8]) -> io::Result<()> {
    let header = bytes.first_chunk().map_or(0, |&length| u64::from_le_bytes(length));
    ensure!(header <= bytes.len() as u64, "{DAMAGED}");
    ensure!(
        bytes.len() <= MODEL_BYTES && header <= HEADER_BYTES as u64,
        "it is over the limit of {} MiB, or {} MiB for its settings",
        MODEL_BYTES >> 20,
        HEADER_BYTES >> 20
    );
    Ok(())
}

/// Where `stated` first stands in the file, and the checksum with [`BLANK`] in that place.
fn checksum(bytes: &[u8], stated: &str) -> Option<(usize, String)> {
    use std::hash::Hasher;
    let at = memchr::memmem::find(bytes, stated.as_bytes())?;
    let mut hasher = XxHash64::with_seed(0);
    [&bytes[..at], BLANK.as_bytes(), &bytes[at + stated.len()..]]
        .into_iter()
        .for_each(|part| hasher.write(part));
    Some((at, format!("{:016x}", hasher.finish())))
}

/// The tree as JSON, with what `place` returns for each array. `name` is the path to the tree.
fn lift(
    tree: Tree,
    name: &str,
    place: &mut dyn FnMut(&str, Tensor) -> io::Result<Json>,
) -> io::Result<Json> {
    let child = |key: &str| if name.is_empty() { key.into() } else { format!("{name}.{key}") };
    Ok(match tree {
        Tree::Float(number) if !number.is_finite() => {
            json!({ FLOAT: format!("{:016x}", number.to_bits()) })
        }
        Tree::Array(items) => {
            let items = items
                .into_iter()
                .enumerate()
                .map(|(index, item)| lift(item, &child(&index.to_string()), place));
            Json::Array(items.collect::<io::Result<_>>()?)
        }
        Tree::Map(fields) => match tensor(&fields) {
            Some(tensor) => place(name, tensor)?,
            None => {
                let fields = fields.into_iter().map(|(key, value)| match key {
                    Tree::Text(key) if key != TENSOR && key != FLOAT => {
                        Ok((key.clone(), lift(value, &child(&key), place)?))
                    }
                    key => bail!("{name} has the key {key:?}, which cannot be stored"),
                });
                Json::Object(fields.collect::<io::Result<_>>()?)
            }
        },
        plain => serde_json::to_value(plain)?,
    })
}

/// The tensor, if these are the fields of an ndarray array of numbers. It has 32-bit floats
/// wherever those are exact.
fn tensor(fields: &[(Tree, Tree)]) -> Option<Tensor> {
    let [(v, _), (dim, shape), (data, Tree::Array(values))] = fields else { return None };
    if [v, dim, data].map(Tree::as_text) != ["v", "dim", "data"].map(Some) {
        return None;
    }
    let shape = shape.deserialized().ok()?;
    let floats = || values.iter().map(Tree::as_float);
    let (dtype, bytes) = if floats().all(|value| {
        value.is_some_and(|value| f64::from(value as f32).to_bits() == value.to_bits())
    }) {
        (Dtype::F32, floats().flatten().flat_map(|value| (value as f32).to_le_bytes()).collect())
    } else if floats().all(|value| value.is_some()) {
        (Dtype::F64, floats().flatten().flat_map(f64::to_le_bytes).collect())
    } else {
        let whole = values
            .iter()
            .map(|value| i64::try_from(value.as_integer()?).ok().map(i64::to_le_bytes));
        (Dtype::I64, whole.collect::<Option<Vec<_>>>()?.concat())
    };
    Some(Tensor { dtype, shape, bytes })
}

/// Undoes [`lift`]. Each tensor is used up, so a small file cannot ask for one many times.
fn lower(json: Json, tensors: &mut HashMap<String, TensorView>) -> io::Result<Tree> {
    if let Some(name) = json.get(TENSOR).and_then(Json::as_str) {
        let Some(tensor) = tensors.remove(name) else { bail!("its array {name} is missing") };
        let bytes = tensor.data();
        let values: Vec<Tree> = match tensor.dtype() {
            Dtype::F32 => {
                bytes.as_chunks().0.iter().map(|&value| f32::from_le_bytes(value).into()).collect()
            }
            Dtype::F64 => {
                bytes.as_chunks().0.iter().map(|&value| f64::from_le_bytes(value).into()).collect()
            }
            Dtype::I64 => {
                bytes.as_chunks().0.iter().map(|&value| i64::from_le_bytes(value).into()).collect()
            }
            dtype => bail!("its array {name} has the type {dtype}"),
        };
        let shape = Tree::serialized(tensor.shape()).map_err(invalid)?;
        return Ok(Tree::Map(vec![
            ("v".into(), 1.into()),
            ("dim".into(), shape),
            ("data".into(), values.into()),
        ]));
    }
    if let Some(bits) = json.get(FLOAT).and_then(Json::as_str) {
        return u64::from_str_radix(bits, 16)
            .map(|bits| f64::from_bits(bits).into())
            .map_err(invalid);
    }
    Ok(match json {
        Json::Array(items) => Tree::Array(
            items.into_iter().map(|item| lower(item, tensors)).collect::<io::Result<_>>()?,
        ),
        Json::Object(fields) => {
            let fields =
                fields.into_iter().map(|(key, value)| Ok((key.into(), lower(value, tensors)?)));
            Tree::Map(fields.collect::<io::Result<_>>()?)
        }
        plain => Tree::serialized(&plain).map_err(invalid)?,
    })
}

#[cfg(test)]
mod tests {
    use ndarray::{Array1, Array2, Array3, array};

    use super::*;

    #[derive(Debug, Serialize, Deserialize)]
    enum Shape {
        Unit,
        Pair(u64, String),
        Fields { weights: Vec<Array1<f32>> },
    }

    #[derive(Debug, Serialize, Deserialize)]
    struct Sample {
        wide: Array2<f64>,
        narrow: Array2<f64>,
        counts: Array1<usize>,
        flags: Array1<bool>,
        empty: Array3<i32>,
        odd: (f64, f32, Option<f64>, Option<f64>, f64),
        shapes: Vec<Shape>,
    }

    fn sample() -> Sample {
        Sample {
            wide: array![[0.1, -0.0, 5e-324], [f64::NAN, f64::MAX, 1.0 / 3.0]].reversed_axes(),
            narrow: array![[0.5, f64::NEG_INFINITY]],
            counts: array![0, 7],
            flags: array![true, false],
            empty: Array3::zeros((2, 0, 3)),
            odd: (f64::INFINITY, 0.1, Some(f64::NAN), None, -0.0),
            shapes: vec![
                Shape::Unit,
                Shape::Pair(u64::MAX, BLANK.into()),
                Shape::Fields { weights: vec![array![0.1, 1e-45]] },
            ],
        }
    }

    #[test]
    fn any_value_comes_back_exactly() {
        let bytes = encode(&sample()).unwrap();
        let loaded: Sample = decode(&bytes).unwrap();
        let expected = Sample { wide: sample().wide.as_standard_layout().into_owned(), ..sample() };
        assert_eq!(format!("{loaded:?}"), format!("{expected:?}"));
        assert_eq!(encode(&loaded).unwrap(), bytes);
        let tensors = SafeTensors::deserialize(&bytes).unwrap();
        assert_eq!(tensors.tensor("wide").unwrap().shape(), [3, 2]);
        assert_eq!(tensors.tensor("shapes.2.Fields.weights.0").unwrap().dtype(), Dtype::F32);
    }

    #[test]
    fn any_flipped_bit_or_cut_is_noticed() {
        let bytes = encode(&sample()).unwrap();
        for at in 0..bytes.len() {
            assert!(decode::<Sample>(&bytes[..at]).is_err());
            let mut damaged = bytes.clone();
            damaged[at] ^= 1 << (at % 8);
            assert!(decode::<Sample>(&damaged).is_err(), "byte {at}");
        }
    }

    #[test]
    fn a_newer_format_asks_for_an_update() {
        let mut bytes = encode(&sample()).unwrap();
        let at = memchr::memmem::find(&bytes, br#"version\":1"#).unwrap() + 10;
        bytes[at] = b'2';
        let stated = String::from_utf8(bytes[at + 17..][..16].to_vec()).unwrap();
        let (at, sum) = checksum(&bytes, &stated).unwrap();
        bytes[at..at + 16].copy_from_slice(sum.as_bytes());
        assert!(decode::<Sample>(&bytes).unwrap_err().to_string().contains("update"));
    }
}
