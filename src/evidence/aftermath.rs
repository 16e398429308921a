//! Methods that run only to report a failure. No passing test runs them, so coverage alone would put them first.

use itertools::Itertools;
use rustc_hash::FxHashSet;

use super::{Spectrum, code::Code};
use crate::{
    domain::{Run, text},
    source::names,
};

/// How the words start that name the reporting of an error.
#[rustfmt::skip]
const REPORTING: [&str; 16] = [
    "abort", "assert", "backtrace", "diagnos", "dump", "err", "except", "fail", "fatal", "panic", "print", "raise",
    "report", "throw", "trace", "warn",
];

/// Of the methods that only failing tests run, those that are named for reporting or that only such methods call, by
/// their position in the run.
pub fn reporters(run: &Run, spectrum: &Spectrum, code: &Code) -> FxHashSet<u32> {
    let is_alone = |method: u32| {
        let counts = spectrum.entering(&run.methods[method as usize]);
        counts.ef > 0 && counts.ep == 0
    };
    // A test's own name may well have such a word, and says nothing of what it calls.
    let is_named_for_it = |method: u32| {
        let own = &run.methods[method as usize];
        !run.file_of(own).is_test_code && text::words(names::unqualified(&own.name)).any(is_reporting_word)
    };
    let mut other_calls = code.calls.iter().map(|call| call.callee).filter(|&callee| is_alone(callee)).counts();
    let mut found =
        (0..run.methods.len() as u32).filter(|&method| is_alone(method) && is_named_for_it(method)).collect_vec();
    let mut reporters = FxHashSet::from_iter(found.iter().copied());
    while let Some(method) = found.pop() {
        for call in code.calls_from(&run.methods[method as usize].lines) {
            let Some(left) = other_calls.get_mut(&call.callee) else { continue };
            *left -= 1;
            if *left == 0 && reporters.insert(call.callee) {
                found.push(call.callee);
            }
        }
    }
    reporters
}

fn is_reporting_word(word: &str) -> bool {
    REPORTING.iter().any(|start| word.get(..start.len()).is_some_and(|own| own.eq_ignore_ascii_case(start)))
}
