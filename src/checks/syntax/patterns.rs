//! How each language writes a test, an assertion and a skip.

use std::sync::OnceLock;

use regex::bytes::{Regex, RegexBuilder};

use crate::checks::language::Language;

/// One language's patterns. They match code whose comments are blank and whose strings are filled
/// with `_`.
pub(super) struct Patterns {
    /// For what is called, in JavaScript, and otherwise for a function up to its name.
    pub(super) test: Regex,
    /// For the start of a call.
    pub(super) assertion: Regex,
    /// A marker applies to the `next` test, to `this` one that it stands in, or else to many.
    pub(super) skip: Regex,
    /// For what stands before the name of a test that takes a table of cases.
    pub(super) table: Regex,
    /// For what follows a `return` that gives no result.
    pub(super) nothing: Regex,
    /// For a handler that takes a failed assertion, and for one that still fails the test.
    pub(super) catches_all: Regex,
    pub(super) fails: Regex,
    /// For the start of a statement in which no assertion can fail the test.
    pub(super) never_fails: Regex,
}

impl Language {
    /// Returns this language's patterns, which are compiled when they are first needed.
    pub(super) fn patterns(self) -> &'static Patterns {
        static COMPILED: [OnceLock<Patterns>; 5] = [const { OnceLock::new() }; 5];
        COMPILED[self as usize].get_or_init(|| {
            let sources = self.sources();
            Patterns {
                test: compile(sources.test),
                assertion: compile(sources.assertion),
                skip: compile(sources.skip),
                table: compile(TABLE),
                nothing: compile(NOTHING),
                catches_all: compile(CATCHES_ALL),
                fails: compile(FAILS),
                never_fails: compile(NEVER_FAILS),
            }
        })
    }

    fn sources(self) -> Sources {
        match self {
            Self::JavaScript => JAVASCRIPT,
            Self::Rust => RUST,
            Self::Python => PYTHON,
            Self::Go => GO,
            Self::Java => JAVA,
        }
    }
}

/// Compiles a pattern in which spaces mean nothing.
fn compile(source: &str) -> Regex {
    RegexBuilder::new(source)
        .unicode(false)
        .multi_line(true)
        .ignore_whitespace(true)
        .build()
        .expect("the pattern is a tested constant")
}

// These are the same in every language.
const TABLE: &str =
    r"parametrize | \.each\b | \.for\b | ParameterizedTest | rstest | test_case | @given";
const NOTHING: &str = r"\A \s* (?: None | undefined | Ok\(\(\)\) )? \s* ;? \z";
const CATCHES_ALL: &str = r"\A (?: except \s* (?: : | [^:]* \b(?:AssertionError|Exception|BaseException)\b )
           | catch \s* (?: \{ | \( \s* \w+ \s* (?: : \s* (?:any|unknown) \s* )? \) | \( [^)]* \b(?:AssertionError|AssertionFailedError|Error|Throwable)\b ) )";
const FAILS: &str = r"\b(?: throw | raise | fail | assert\w* | expect | done\(\w | reject )";
const NEVER_FAILS: &str = r"\A (?: with \s [^:]* suppress\( | if \s* \(? \s* (?: false | False | 0 ) \s* [):{] | let \s+ _ \s*=[^;]* catch_unwind )";

/// The text of the [`Patterns`] that differ between languages.
struct Sources {
    test: &'static str,
    assertion: &'static str,
    skip: &'static str,
}

const JAVASCRIPT: Sources = Sources {
    test: r"\A (?:(?:t|Deno)\.)? [xf]?(?:it|test|specify) \b (?: \s*\.(?:skip|only|todo|concurrent|serial|failing|fails|each|for|skipIf|runIf)\b )* \s* (?: \z | [(`<] )",
    assertion: r"\A (?: (?:t\.|chai\.)? (?:expect|expectTypeOf|expectType|assert\w*) (?:\.\w+)* \s* [(<]
      | t\.(?:is|not|ok|true|false|truthy|falsy|like|regex|same|\w*[eE]qual|throws\w*) \( )",
    skip: r#"  \b(?:it|test) (?:\.\w+)*? (?<next> \.(?:skip|only|todo|skipIf|runIf|fails|failing)\b )
       | \b(?:describe|suite|context) (?:\.\w+)*? ( \.(?:skip|only|todo|skipIf|runIf)\b )
       | (?: ^ | [^.\w] ) ( x(?:it|test|describe|context) | fit | fdescribe ) \( \s* ["'`]
       | (?<this> \b(?:this|t|ctx)\.(?:skip|todo)\b | \bprocess\.exit\(0?\) )
       | ["'`] \s*,\s* \{ \s* (?<option> skip|only|todo ) \s*:\s* (?: true | ["'`] )"#,
};

const RUST: Sources = Sources {
    test: r"\#\[ (?:\w+::)* (?:test|rstest|test_case)\b",
    assertion: r"\A \w*assert\w*!",
    skip: r"  (?<next> \#\[(?:ignore|should_panic)\b | \#\[cfg_attr\([^\]]*\bignore\b )
      | \#!?\[cfg\( (?: any\(\) | false ) \)\]",
};

const PYTHON: Sources = Sources {
    test: r"\bdef \s+ test\w* \z",
    assertion: r"\A (?: assert\b | [\w.]* \bassert\w+\( | pytest\.(?:raises|warns)\( )",
    skip: r"  (?<next> @ (?:\w+\.)* (?:skip|skipif|skipIf|skipUnless|xfail|expectedFailure)\b )
      | (?<this> \bpytest\.(?:skip|xfail)\b | \.skipTest\b | \bSkipTest\b )
      | \bpytest\.(?: mark\.(?:skip|skipif|xfail) | importorskip )\b
      | \b__test__ \s*=\s* False",
};

const GO: Sources = Sources {
    test: r"\s (?:Test|Fuzz|Example)\w* \z",
    assertion: r"\A (?: tb?\.(?:Error|Fatal|Fail)\w* | (?:assert|require)\w* (?:\.\w+)? ) \(",
    skip: r"(?<this> \b(?:t|tb|T\(\))\.Skip(?:f|Now)?\b ) | ^//go:build\b.* | \bos\.Exit\(0\)",
};

const JAVA: Sources = Sources {
    test: r"@ (?:[\w.]+\.)? (?:Test|ParameterizedTest|RepeatedTest)\b",
    assertion: r"\A (?: (?:\w+\.)? (?:assert\w*|verify|fail) \s* [(<{] | assert\s )",
    skip: r"  (?<next> @ (?:[\w.]+\.)? (?:Disabled\w*|Ignore)\b )
      | (?<this> \bassume(?:True|False|That)\b )
      | @Test \s* \( [^)]* ( enabled \s*=\s* false )",
};
