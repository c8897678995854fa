//! The slips that a person can make in a statement of CUDA C++ or Triton. No edit moves a line.

use super::syntax::{Language, Token, functions, tokens};
use std::{collections::BTreeSet, ops::Range};

pub struct Edit {
    pub line: u32,
    pub column: u32,
    pub what: String,
    span: Range<usize>,
    replacement: String,
}

impl Edit {
    fn new(tokens: &[Token], what: String, replacement: impl Into<String>) -> Self {
        let (first, last) = (tokens[0], tokens[tokens.len() - 1]);
        let (span, replacement) = (first.start..last.span().end, replacement.into());
        Self { line: first.line, column: first.column as u32 + 1, what, span, replacement }
    }

    pub fn apply(&self, text: &str) -> String {
        let breaks = String::from_iter(text[self.span.clone()].matches('\n'));
        [&text[..self.span.start], &self.replacement, &breaks, &text[self.span.end..]].concat()
    }
}

/// Each pair is what stands there, and what takes its place.
const OPERATORS: &str = "+ -  - +  * +  / *  // *  % +  += -=  -= +=  *= +=  /= *=  //= *=  << >>  >> <<  <<= >>=  >>= <<=  & |  | &  ^ |  \
    &= |=  |= &=  ^= |=  && ||  || &&  and or  or and  == !=  != ==  < <=  <= <  > >=  >= >";
/// Each is swapped for the other of its pair.
const OPPOSITES: &str = "++ --  min max  fmin fmax  fminf fmaxf  minimum maximum  __hmin __hmax  atomicMin atomicMax  \
    atomicAdd atomicSub  atomic_min atomic_max  argmin argmax  __shfl_up_sync __shfl_down_sync  sin cos  sinf cosf";
const UNARY_FUNCTIONS: &str = "abs fabs fabsf sqrt sqrtf rsqrt rsqrtf exp expf __expf exp2 exp2f log logf __logf log2 log2f \
    tanh tanhf erf erff sigmoid floor floorf ceil ceilf round roundf rint rintf trans";
/// A statement that holds one of these is a test, a hint or the size of an array, and computes nothing.
const LEFT_ALONE: &str = "assert static_assert device_assert printf device_print static_print assume __builtin_assume \
    __shared__ constexpr using typedef";
/// The numbers after these only tune the code.
const HINTS: &str = "multiple_of max_contiguous max_constancy num_stages loop_unroll_factor";
/// An operator after one of these is not between two values.
const NO_VALUE: &str = "return else case if in not and or const volatile void auto bool char short int long unsigned signed \
    float double half size_t";

/// Those in the functions that have code on one of these lines.
pub fn edits(text: &str, language: Language, lines: &BTreeSet<u32>) -> Vec<Edit> {
    let tokens = tokens(text, language);
    let functions = functions(&tokens, language);
    let innermost = |line| functions.iter().rposition(|function| function.lines.contains(line));
    let compiled = BTreeSet::from_iter(lines.iter().filter_map(innermost));
    let mut edits = Vec::new();
    for statement in compiled.into_iter().flat_map(|index| &functions[index].statements) {
        if !statement.iter().any(|token| token.is_among(LEFT_ALONE)) {
            edits.extend(dropped(statement, language));
            let mut place = 0;
            while place < statement.len() && !statement[place].is_among(HINTS) {
                let skipped = template_arguments(statement, place).filter(|_| language == Language::Cpp);
                edits.extend(skipped.is_none().then(|| changed(statement, place)).into_iter().flatten());
                place += skipped.unwrap_or(1);
            }
        }
    }
    edits
}

/// How many tokens there are from a `<` at `place` to its `>`, if it is no comparison.
fn template_arguments(statement: &[Token], place: usize) -> Option<usize> {
    let (name, open) = (statement[..place].last()?, statement[place]);
    let (mut angles, mut nesting) = (0, 0);
    let rest = (open.text == "<" && name.is_name() && name.span().end == open.start).then(|| &statement[place..])?;
    for (count, token) in (1..).zip(rest) {
        nesting += token.nesting();
        match token.text {
            _ if nesting < 0 || token.is_among("; && || ?") => return None,
            "<" => angles += 1,
            ">" | ">>" => angles -= token.text.len() as i32,
            _ => {}
        }
        if angles <= 0 {
            return (angles == 0).then_some(count);
        }
    }
    None
}

/// A call or an assignment, left out. It may be all that an `if` or a loop does.
fn dropped(statement: &[Token], language: Language) -> Option<Edit> {
    let mut body =
        if language == Language::Cpp { statement.split_last().filter(|it| it.0.text == ";")?.1 } else { statement };
    while body.first()?.is_among("if else for while") {
        let mut nesting = 0;
        let closes = |token: &Token| {
            nesting += token.nesting();
            nesting == 0 && (token.text == "else" || token.text == if language == Language::Cpp { ")" } else { ":" })
        };
        body = &body[body.iter().position(closes)? + 1..];
    }
    let [first, second, ..] = body else { return None };
    let assigns = |token: &Token| token.text.ends_with('=') && !token.is_among("== != <= >=");
    let is_declaration = first.is_name() && (second.is_name() || second.is_among("* &")) && first.text != "asm";
    let callee = body.iter().take_while(|it| it.text != "(").filter(|it| it.is_name()).last();
    let what = match (body.iter().find(|token| assigns(token) || token.text == "(")?, callee) {
        _ if is_declaration || first.is_among("return def elif with") => return None,
        (token, Some(callee))
            if token.text == "(" && !body.iter().any(|it| assigns(it) && language == Language::Cpp) =>
        {
            format!("the call of `{}` is dropped", callee.text)
        }
        // In Python that would mostly leave the name undefined.
        (token, _) if language == Language::Python && token.text == "=" => return None,
        _ => "the assignment is dropped".into(),
    };
    Some(Edit::new(body, what, if language == Language::Cpp { "" } else { "pass" }))
}

fn changed(statement: &[Token], place: usize) -> Vec<Edit> {
    let (token, before, next) = (statement[place], &statement[..place], statement.get(place + 1));
    let (text, edit) = (token.text, |what: String, new: &str| Edit::new(&[token], what, format!(" {new} ")));
    let becomes = |new: &str| Edit::new(&[token], format!("`{text}` becomes `{new}`"), format!("{new} "));
    let pairs = |table: &'static str| itertools::Itertools::tuples::<(_, _)>(table.split_whitespace());
    let follows_a_value =
        before.last().is_some_and(|it| it.is_number() || it.nesting() < 0 || it.is_name() && !it.is_among(NO_VALUE));
    let is_in_a_type = token.is_among("* &")
        && (before.iter().filter(|it| it.text != "const").count() == 1
            || next.is_some_and(|it| it.is_among(") , const __restrict__ __restrict")));
    let is_called = next.is_some_and(|it| it.text == "(");

    let mut edits = Vec::new();
    if follows_a_value && !is_in_a_type {
        edits.extend(pairs(OPERATORS).find(|(old, _)| *old == text).map(|(_, new)| becomes(new)));
        // The swap moves a bound one way, and this the other.
        edits.extend(match text {
            "<" | ">=" => Some(edit(format!("the right side of `{text}` is one less"), &format!("+ 1 {text}"))),
            "<=" | ">" => Some(edit(format!("the right side of `{text}` is one more"), &format!("{text} 1 +"))),
            _ => None,
        });
    } else if token.is_among("- ! ~ not") {
        edits.push(Edit::new(&[token], format!("`{text}` is dropped"), ""));
    }
    if is_called || !token.is_name() {
        let opposite = pairs(OPPOSITES).find_map(|(a, b)| (a == text).then_some(b).or((b == text).then_some(a)));
        edits.extend(opposite.map(becomes));
    }
    if is_called && token.is_among(UNARY_FUNCTIONS) {
        let prefix = before.rchunks_exact(2).take_while(|it| it[0].is_name() && it[1].is_among(". ::")).count();
        edits.push(Edit::new(&statement[place - 2 * prefix..=place], format!("`{text}` is dropped"), ""));
    }
    // The comparison's own faults cover its bound, and which one thread is chosen by `== 0` seldom matters.
    let is_bound = before.last().is_some_and(|it| it.is_among("< <= > >=") || it.text == "==" && text == "0");
    edits.extend((token.is_number() && !is_bound).then(|| another_number(text)).flatten().map(|new| becomes(&new)));
    edits
}

/// An integer is one more and a float is doubled, with the suffix that it had.
fn another_number(text: &str) -> Option<String> {
    if let Some(hex) = text.strip_prefix("0x") {
        let digits = hex.trim_end_matches(['u', 'U', 'l', 'L']);
        // One more than a mask would be another mask altogether.
        return Some(format!("{:#x}{}", u64::from_str_radix(digits, 16).ok()? ^ 1, &hex[digits.len()..]));
    }
    let digits = text.trim_end_matches(['u', 'U', 'l', 'L', 'f', 'F']);
    let other = match digits.parse::<u64>() {
        Ok(int) => int.checked_add(1)?.to_string(),
        Err(_) => format!("{:?}", Some(2.0 * digits.parse::<f64>().ok()?).filter(|&it| it != 0.0).unwrap_or(1.0)),
    };
    Some(other + &text[digits.len()..])
}

#[cfg(test)]
mod tests {
    use super::*;
    use itertools::Itertools;

    /// The changed line of each edit, with single spaces.
    fn changed_lines(text: &str, language: Language, line: u32) -> Vec<String> {
        let show = |edit: Edit| {
            let changed = edit.apply(text);
            assert_eq!(changed.lines().count(), text.lines().count());
            changed.lines().nth(edit.line as usize - 1).unwrap().split_whitespace().join(" ")
        };
        edits(text, language, &[line].into()).into_iter().map(show).collect()
    }

    #[test]
    fn cpp_has_faults_in_its_device_code_and_not_in_types_comments_or_the_host() {
        let text = "template <class T> __global__ void k(T *y, int n) {\n__shared__ T t[32 + 1]; // a + b\n\
                    const T *p = cast<Two<T, 4>>(y);\n#pragma unroll 4\nif (i<n) y[i] = -sqrtf(.5f);\n__syncthreads();\n}\n\
                    int main() { return 1 + 2; }";
        let wanted = [
            "if (i<n) ;",
            "if (i<= n) y[i] = -sqrtf(.5f);",
            "if (i + 1 < n) y[i] = -sqrtf(.5f);",
            "if (i<n) y[i] = sqrtf(.5f);",
            "if (i<n) y[i] = -(.5f);",
            "if (i<n) y[i] = -sqrtf(1.0f );",
            ";",
        ];
        assert_eq!(changed_lines(text, Language::Cpp, 5), wanted);
    }

    #[test]
    fn python_has_faults_in_the_innermost_function_alone() {
        let text = "def host():\n    n = 1\n    def k(x):\n        '''a + b'''\n        v = tl.math.exp(x) // 2  # a + b\n        \
                    tl.store(x,\n            v)\n    return n + 1\n";
        let wanted =
            ["v = (x) // 2 # a + b", "v = tl.math.exp(x) * 2 # a + b", "v = tl.math.exp(x) // 3 # a + b", "pass"];
        assert_eq!(changed_lines(text, Language::Python, 5), wanted);
    }
}
