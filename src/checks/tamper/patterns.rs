//! How each language writes a test, an assertion and a skip.

use std::sync::OnceLock;

use regex::bytes::{Regex, RegexBuilder};

use crate::checks::language::Language;

/// These match code whose comments are blank and whose strings are filled with `_`.
pub(super) struct Patterns {
    /// The one group that matches is the test's name.
    pub(super) test: Regex,
    /// An assertion runs from here to the end of its statement.
    pub(super) assertion: Regex,
    /// A marker applies to the `next` test, to `this` one that it stands in, or else to many.
    pub(super) skip: Regex,
}

impl Language {
    pub(super) fn patterns(self) -> &'static Patterns {
        static COMPILED: [OnceLock<Patterns>; 5] = [const { OnceLock::new() }; 5];
        COMPILED[self as usize].get_or_init(|| {
            let [test, assertion, skip] = self.sources().map(|source| {
                let mut pattern = RegexBuilder::new(source);
                pattern
                    .unicode(false)
                    .multi_line(true)
                    .ignore_whitespace(true)
                    .build()
                    .expect("the pattern is a tested constant")
            });
            Patterns { test, assertion, skip }
        })
    }

    fn sources(self) -> [&'static str; 3] {
        match self {
            Self::JavaScript => JAVASCRIPT,
            Self::Rust => RUST,
            Self::Python => PYTHON,
            Self::Go => GO,
            Self::Java => JAVA,
        }
    }
}

// Each list is a test, an assertion and a skip marker. Spaces in a pattern mean nothing.

const JAVASCRIPT: [&str; 3] = [
    r#"(?: ^ | [^.\w] | \b(?:t|Deno)\. ) [xf]?(?:it|test|specify)
       (?: \.(?:skip|only|todo|concurrent|serial|failing|fails|each|for|skipIf|runIf) )*
       (?: \( (?: [^()] | \([^()]*\) )* \) | `_*` )??
       \( \s* ["'`] (_*) ["'`] \s* ,"#,
    r"  \.?\b(?:expect|expectTypeOf|expectType|assert\w*) (?:\.\w+)* \s* [(<]
      | \bt\.(?:is|not|ok|true|false|truthy|falsy|like|regex|same|\w*[eE]qual|throws\w*) \(
      | \.should\b",
    r#"  \b(?:it|test) (?:\.\w+)*? (?<next> \.(?:skip|only|todo|skipIf|runIf|fails|failing)\b )
       | \b(?:describe|suite|context) (?:\.\w+)*? ( \.(?:skip|only|todo|skipIf|runIf)\b )
       | (?: ^ | [^.\w] ) ( x(?:it|test|describe|context) | fit | fdescribe ) \( \s* ["'`]
       | (?<this> \b(?:this|t|ctx)\.(?:skip|todo)\b | \bprocess\.exit\(0?\) )
       | ["'`] \s*,\s* \{ \s* (?<option> skip|only|todo ) \s*:\s* (?: true | ["'`] )"#,
];

const RUST: [&str; 3] = [
    r"\#\[ (?:\w+::)* (?:test|rstest)\b [^\]]* \] (?: \s* \#\[[^\]]*\] )* [\w\s]*? \bfn \s+ (\w+)",
    r"\b\w*assert\w*! \s* [(\[{]",
    r"  (?<next> \#\[(?:ignore|should_panic)\b | \#\[cfg_attr\([^\]]*\bignore\b )
      | \#!?\[cfg\( (?: any\(\) | false ) \)\]",
];

const PYTHON: [&str; 3] = [
    r"\bdef \s+ (test\w*)",
    r"\bassert\b | \bassert\w+\( | \bpytest\.(?:raises|warns)\(",
    r"  (?<next> @ (?:\w+\.)* (?:skip|skipif|skipIf|skipUnless|xfail|expectedFailure)\b )
      | (?<this> \bpytest\.(?:skip|xfail)\b | \.skipTest\b | \bSkipTest\b )
      | \bpytest\.(?: mark\.(?:skip|skipif|xfail) | importorskip )\b
      | \b__test__ \s*=\s* False",
];

const GO: [&str; 3] = [
    r"^func \s+ (?: \([^)]*\) \s* )? ( (?:Test|Fuzz|Example)\w* ) \(",
    r"  \bif\b [^\n]* \{ \s* t\.(?:Error|Fatal|Fail)
      | \bt\.(?:Error|Fatal|Fail)\w* \(
      | \b(?:assert|require)\w* (?:\.\w+)? \(",
    r"(?<this> \b(?:t|tb|T\(\))\.Skip(?:f|Now)?\b ) | ^//go:build\b.* | \bos\.Exit\(0\)",
];

const JAVA: [&str; 3] = [
    r"@ (?:[\w.]+\.)? (?:Test|ParameterizedTest|RepeatedTest)\b (?: \([^)]*\) )?
      (?: \s* @[\w.]+ (?: \( (?: [^()] | \([^()]*\) )* \) )? )*
      [\w\s<>]*? ( \w+ | `_*` ) \s* \(",
    r"\b(?:assert\w*|verify|fail) \s* [(<] | \bassert\s",
    r"  (?<next> @ (?:[\w.]+\.)? (?:Disabled\w*|Ignore)\b )
      | (?<this> \bassume(?:True|False|That)\b )
      | @Test \s* \( [^)]* ( enabled \s*=\s* false )",
];
