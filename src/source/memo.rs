//! Remembers what was parsed, since runs share most of their source.

use std::sync::{Arc, LazyLock, Mutex};

use rustc_hash::FxHashMap;

pub struct Memo<T> {
    known: LazyLock<Mutex<FxHashMap<blake3::Hash, Arc<T>>>>,
    /// It starts afresh when it holds this many.
    most: usize,
    parse: fn(&str, &str) -> T,
}

impl<T> Memo<T> {
    pub const fn new(most: usize, parse: fn(&str, &str) -> T) -> Self {
        Self { known: LazyLock::new(Mutex::default), most, parse }
    }

    /// Of the path, only the extension may matter to `parse`.
    pub fn get(&self, path: &str, text: &str) -> Arc<T> {
        let known = || self.known.lock().expect("the lock is held only to look up");
        let extension = path.rfind('.').map_or("", |dot| &path[dot..]);
        let key = blake3::Hasher::new().update(extension.as_bytes()).update(b"\0").update(text.as_bytes()).finalize();
        if let Some(parsed) = known().get(&key) {
            return parsed.clone();
        }
        let (parsed, mut known) = (Arc::new((self.parse)(path, text)), known());
        if known.len() >= self.most {
            known.clear();
        }
        known.insert(key, parsed.clone());
        parsed
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_same_text_in_the_same_language_is_parsed_once_while_there_is_room() {
        let memo = Memo::new(3, |path, text| format!("{path} {text}"));
        let asked = [("a.c", "x"), ("b.c", "x"), ("a.cc", "x"), ("b.c", "y"), ("b.c", "z"), ("b.c", "x")];
        let parsed = asked.map(|(path, text)| memo.get(path, text).to_string());
        assert_eq!(parsed, ["a.c x", "a.c x", "a.cc x", "b.c y", "b.c z", "b.c x"]);
    }
}
