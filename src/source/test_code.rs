//! Tells tests, their frameworks and system headers from the code under test, by path.

use crate::domain::text;

const TEST_WORDS: &[&str] = &["test", "tests", "testing", "unittest", "unittests", "testsuite", "testrunner"];
const FRAMEWORKS: &[&str] =
    &["gtest", "gmock", "googletest", "googlemock", "catch2", "catch.hpp", "catch_amalgamated", "doctest", "unity.c"];

const SYSTEM_FOLDERS: &[&str] =
    &["/usr/include/", "/usr/lib", "/usr/local/include/", "/include/c++/", "/lib/gcc/", "/lib/clang/", ".sdk/"];

/// Whether an absolute `path` lies where a compiler or the system keeps its headers.
pub fn is_system_file(path: &str) -> bool {
    SYSTEM_FOLDERS.iter().any(|folder| path.contains(folder))
}

/// Wider than test code: a test's input counts too, as in `testdata/`.
pub fn is_test_file(path: &str) -> bool {
    is_test_code(path) || path.split('/').any(|part| part.starts_with("test") || part == "spec")
}

/// Whether a folder or the file name in a root-relative `path` starts or ends with a word for tests.
pub fn is_test_code(path: &str) -> bool {
    path.split('/').any(|part| {
        let stem = part.split('.').next().unwrap_or(part);
        let is_test = |word: Option<&str>| word.is_some_and(|word| TEST_WORDS.contains(&&*word.to_ascii_lowercase()));
        is_test(text::words(stem).next())
            || is_test(text::words(stem).last())
            || FRAMEWORKS.iter().any(|name| part.to_ascii_lowercase().starts_with(name))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn test_code_is_told_by_whole_words() {
        for path in ["tests/a.c", "src/test_lib/main.cpp", "a_test.cc", "src/ReaderTests.cpp", "ext/doctest.h"] {
            assert!(is_test_code(path), "{path}");
        }
        for path in ["src/latest.c", "contest/main.cpp", "src/attestation.c", "src/catch.c"] {
            assert!(!is_test_code(path), "{path}");
        }
    }
}
