//! The kernels that a file's text defines. No compiler tells of a template that nothing instantiates.

use crate::{base::regex, frontend::symbols};
use itertools::Itertools;

/// A `__global__` function.
#[derive(Debug, PartialEq)]
pub struct Definition {
    /// Without its namespace.
    pub name: String,
    /// What stands between the brackets of `template <…>`.
    pub template: Option<String>,
    /// Each as it is declared.
    pub parameters: Vec<String>,
}

/// It does not preprocess, so it serves only to list names and to word hints.
pub fn definitions(text: &str) -> Vec<Definition> {
    overloads(text).into_iter().unique_by(|it| it.name.clone()).collect()
}

/// The declarations of the parameters of each kernel of that name.
pub fn parameters(text: &str, kernel: &str) -> Vec<Vec<String>> {
    overloads(text).into_iter().filter(|it| it.name == kernel).map(|it| it.parameters).collect()
}

fn overloads(text: &str) -> Vec<Definition> {
    let comments_and_strings = regex!(r#"//.*|(?s:/\*.*?\*/)|"[^"]*""#);
    let text = comments_and_strings.replace_all(text, " ");
    let definitions = text.match_indices("__global__").filter_map(|(start, keyword)| {
        let before = text[..start].rsplit([';', '{', '}']).next()?;
        let template = regex!(r"(?s)template.*?<(.*)>").captures(before).map(|it| it[1].split_whitespace().join(" "));
        let (name, rest) = name_in(&text[start + keyword.len()..])?;
        Some(Definition { name: name.into(), template, parameters: symbols::parameter_list(rest) })
    });
    definitions.collect()
}

/// The last word before a parenthesis, in a declaration that may have attributes such as `__launch_bounds__(…)`.
/// With the rest from that parenthesis on.
fn name_in(declaration: &str) -> Option<(&str, &str)> {
    let declaration = declaration.split([';', '{']).next()?;
    let (mut depth, mut name) = (0, None);
    for (offset, bracket) in declaration.match_indices(['(', ')']) {
        if bracket == "(" && depth == 0 {
            let word = declaration[..offset].trim_end().rsplit(|c: char| !c.is_alphanumeric() && c != '_').next();
            name = word
                .filter(|word| !word.is_empty() && !word.ends_with("__"))
                .map(|word| (word, &declaration[offset..]))
                .or(name);
        }
        depth += if bracket == "(" { 1 } else { -1 };
    }
    name
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_and_template_parameters_are_found_past_attributes_and_comments() {
        let text = "// __global__ void gone(int);\nstatic __global__ void __launch_bounds__(f(2)) a(int (*p)[2]) {}\n\
                    template <class T,\n int N = (1 > 0)> __global__ void b (T* x);";
        let found: Vec<_> = definitions(text).into_iter().map(|it| (it.name, it.template)).collect();
        assert_eq!(found, [("a".into(), None), ("b".into(), Some("class T, int N = (1 > 0)".into()))]);
    }
}
