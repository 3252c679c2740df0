//! Telling a failure that is only about a name from one that is about behaviour.

use std::sync::LazyLock;

use regex::Regex;

use crate::text::pattern;

static MISSING: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?x)
        (?: has\ no\ attribute | cannot\ import\ name | No\ module\ named | unexpected\ keyword\ argument
          | undefined\ (?:local\ variable\ or\ )?method | does\ not\ provide\ an\ export\ named
          | fixture ) \ [`'] (?:\w+\.)* (\w+) '
        | (\w+) ['\)]? \ is\ not\ (?: defined | a\ function | a\ constructor )
        | uninitialized\ constant\ (?:\w+::)* (\w+)
        | undefined\ (?:method|function)\ (?:\w+(?:::|\\))* (\w+) \(
        | (\w+) :\ (?:command\ )?not\ found",
    )
});
/// With these, the name is fine and the value is not.
const ABOUT_A_NULL: [&str; 3] = ["'NoneType'", "for nil", "on null"];

/// The name that a test's failure says is missing, if it says so.
pub(super) fn missing_name(message: &str) -> Option<&str> {
    if ABOUT_A_NULL.iter().any(|words| message.contains(words)) {
        return None;
    }
    let captures = MISSING.captures(message)?;
    let name = captures.iter().skip(1).flatten().next()?;
    Some(name.as_str())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_missing_name_is_read_in_each_language() {
        for message in [
            "AttributeError: module 'shop.price' has no attribute 'tax'",
            "NameError: name 'tax' is not defined",
            "ModuleNotFoundError: No module named 'shop.tax'",
            "TypeError: price() got an unexpected keyword argument 'tax'",
            "TypeError: (0 , _price.tax) is not a function",
            "ReferenceError: tax is not defined",
            "NoMethodError: undefined method `tax' for an instance of Price",
            r"Error: Call to undefined method Shop\Price::tax()",
            "tests/a.sh: 3: tax: not found",
        ] {
            assert_eq!(missing_name(message), Some("tax"), "{message}");
        }
        for message in ["assert 1 == 2", "AttributeError: 'NoneType' object has no attribute 'tax'"]
        {
            assert_eq!(missing_name(message), None, "{message}");
        }
    }
}
