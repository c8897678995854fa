//! Numbers, tensors and texts as a script writes them, exact to the bit.

use super::list;
use crate::data::{Number, Scalar, Tensor, Type};

/// A tensor with more runs of equal elements than this is written out in full.
const MAX_RUNS: usize = 7;
const MAX_LINES: usize = 4;

pub(super) fn quoted(text: &str) -> String {
    let escape = |c: char| match c {
        '"' | '\\' => format!("\\{c}"),
        _ if c.is_control() => format!("\\u{:04x}", u32::from(c)),
        _ => c.into(),
    };
    format!("\"{}\"", text.chars().map(escape).collect::<String>())
}

pub(super) fn is_variable_name(name: &str) -> bool {
    thread_local!(static PARSER: rhai::Engine = const { rhai::Engine::new_raw() });
    name.starts_with(|c: char| c.is_ascii_lowercase())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        && PARSER.with(|parser| parser.compile(format!("let {name} = #{{ {name}: 0 }}; {name}")).is_ok())
}

pub(super) fn key(name: &str) -> String {
    if is_variable_name(name) { name.into() } else { quoted(name) }
}

pub(super) fn extents(extents: [u32; 3]) -> String {
    match extents {
        [x, 1, 1] => x.to_string(),
        _ => format!("{extents:?}"),
    }
}

/// A bare literal that gives these bits in this type, if there is one.
pub(super) fn literal(scalar: Scalar) -> Option<String> {
    match scalar.number() {
        Number::Bool(truth) => (scalar.bits <= 1).then(|| truth.to_string()),
        Number::Int(int) if int.abs() <= 1 << 20 || int < 0 && int > i64::MIN.into() => Some(int.to_string()),
        Number::Int(_) => Some(scalar.hex()),
        Number::Float(float) if float.is_finite() => {
            let reads_back = |text: &String| {
                text.parse()
                    .is_ok_and(|read| Scalar::new(scalar.ty, Number::Float(read)).is_ok_and(|read| read == scalar))
            };
            Some(Some(scalar.to_string()).filter(reads_back).unwrap_or_else(|| format!("{float:?}")))
        }
        Number::Float(_) => None,
    }
}

/// In a kernel.
pub(super) fn constant(scalar: Scalar) -> String {
    let ty = scalar.ty;
    match literal(scalar) {
        Some(literal) => format!("{ty}({literal})"),
        None if ty == Type::Bool => "bool(true)".into(),
        None => format!("bitcast({}({}), {})", ty.unsigned(), scalar.hex(), ty.constant_name()),
    }
}

pub(in crate::script) fn tensor(tensor: &Tensor) -> String {
    let (ty, len) = (tensor.ty().constant_name(), tensor.len());
    let elements: Vec<Scalar> = tensor.iter().collect();
    let runs: Vec<&[Scalar]> = elements.chunk_by(|a, b| a == b).take(MAX_RUNS + 1).collect();
    if len > 8 && runs.len() <= MAX_RUNS {
        let run = |run: &&[Scalar]| match (run.len(), literal(run[0])) {
            (1, _) => listed(&ty, run),
            (len, _) if run[0].bits == 0 => format!("zeros({ty}, {len})"),
            (len, Some(literal)) => format!("full({ty}, {len}, {literal})"),
            (len, None) => {
                format!("full({}, {len}, {}).view({ty})", run[0].ty.unsigned().constant_name(), run[0].hex())
            }
        };
        let parts: Vec<String> = runs.iter().map(run).collect();
        return if parts.len() == 1 { parts.concat() } else { format!("concat({})", list("[", parts, "]")) };
    }
    match progression(&elements) {
        Some((0, 1)) if len > 8 => format!("iota({ty}, {len})"),
        Some((first, step)) if len > 8 => format!("tabulate({ty}, {len}, |i| {step} * i + {first})"),
        _ => listed(&ty, &elements),
    }
}

/// Whether it is better kept in a file than written out.
pub fn is_long(data: &Tensor) -> bool {
    // Writing a large one out takes long, so its start is tried first.
    let takes_lines = |data: &Tensor| tensor(data).lines().nth(MAX_LINES).is_some();
    data.len() > 4096 && takes_lines(&data.slice(0..4096)) || takes_lines(data)
}

fn listed(ty: &str, elements: &[Scalar]) -> String {
    match elements.iter().map(|&element| literal(element)).collect() {
        Some(literals) => format!("tensor({ty}, {})", list("[", literals, "]")),
        None => format!("from_bits({ty}, {})", list("[", elements.iter().map(|element| element.hex()).collect(), "]")),
    }
}

/// The first element and the step, if they are whole numbers that give every other.
fn progression(elements: &[Scalar]) -> Option<(i32, i32)> {
    let [first, second] = [elements.first()?, elements.get(1)?].map(|element| element.number().to_f64() as i32);
    let step = second.checked_sub(first)?;
    let fits = |(&element, index): (&Scalar, i128)| {
        Scalar::new(element.ty, Number::Int(i128::from(first) + i128::from(step) * index))
            .is_ok_and(|made| made == element)
    };
    elements.iter().zip(0..).all(fits).then_some((first, step))
}
