//! Regular expressions that are compiled at their first use.

macro_rules! regex {
    ($pattern:literal) => {{
        static REGEX: std::sync::LazyLock<regex_lite::Regex> =
            std::sync::LazyLock::new(|| regex_lite::Regex::new($pattern).expect("a literal pattern is valid"));
        &*REGEX
    }};
}
pub(crate) use regex;
