//! Walks XML as tools really write it: with stray bytes, bare ampersands, and other text around the root.

use anyhow::{Context, Result, bail, ensure};
use quick_xml::{
    Reader, XmlVersion,
    escape::resolve_predefined_entity,
    events::{BytesStart, Event},
};

/// As for JSON.
const MAX_DEPTH: usize = 128;

pub enum Item<'a> {
    Open(&'a str, Attributes<'a>),
    Close(&'a str),
    Text(&'a str),
}

pub struct Attributes<'a>(&'a BytesStart<'a>);

impl Attributes<'_> {
    /// Empty if it is missing.
    pub fn get(&self, name: &str) -> String {
        let Ok(Some(found)) = self.0.try_get_attribute(name) else { return String::new() };
        found.normalized_value(XmlVersion::Implicit1_0).unwrap_or_else(|_| found.value.clone()).into_owned()
    }
}

/// Visits everything from the first `opening` on, until no root that starts with it is left. No external entity is
/// resolved. Returns whether there was other text around.
pub fn walk(xml: &str, opening: &str, mut visit: impl FnMut(Item) -> Result<()>) -> Result<bool> {
    let root = xml.find(opening).with_context(|| format!("there is no {opening}> in it"))?;
    let mut reader = Reader::from_str(&xml[root..]);
    reader.config_mut().expand_empty_elements = true;
    reader.config_mut().allow_dangling_amp = true;
    let line_at =
        |offset: u64| 1 + memchr::memchr_iter(b'\n', &xml.as_bytes()[..xml.len().min(root + offset as usize)]).count();
    let mut depth = 0usize;
    loop {
        let visited = match reader.read_event() {
            Err(error) => bail!("cut off or damaged at line {}: {error}", line_at(reader.error_position())),
            Ok(Event::Eof) => {
                bail!("cut off at line {}, before its last closing tag", line_at(reader.buffer_position()))
            }
            Ok(Event::Start(element)) => {
                depth += 1;
                ensure!(depth <= MAX_DEPTH, "nested deeper than the limit of {MAX_DEPTH}");
                visit(Item::Open(element.local_name().as_ref(), Attributes(&element)))
            }
            Ok(Event::End(element)) => {
                depth = depth.saturating_sub(1);
                visit(Item::Close(element.local_name().as_ref()))
            }
            Ok(Event::Text(text)) => visit(Item::Text(&text.xml10_content())),
            Ok(Event::CData(text)) => visit(Item::Text(&text.xml10_content())),
            Ok(Event::GeneralRef(reference)) => match reference.resolve_char_ref() {
                Ok(Some(character)) => visit(Item::Text(&character.to_string())),
                _ => visit(Item::Text(resolve_predefined_entity(&reference.xml10_content()).unwrap_or("\u{fffd}"))),
            },
            Ok(_) => Ok(()),
        };
        visited.with_context(|| format!("damaged at line {}", line_at(reader.buffer_position())))?;
        let rest = &xml[root + reader.buffer_position() as usize..];
        if depth == 0 && !rest.contains(opening) {
            return Ok([&xml[..root], rest]
                .map(str::trim)
                .iter()
                .any(|text| !text.is_empty() && !text.starts_with('<')));
        }
    }
}
