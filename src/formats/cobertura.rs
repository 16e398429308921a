//! Cobertura XML. It has no test names, so each test needs a file of its own.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use itertools::Itertools;

use super::{
    Function, RawCoverage, Section, Site,
    xml::{self, Item},
};
use crate::domain::Hit;

pub fn looks_like(head: &str) -> bool {
    head.contains("<coverage") && (head.contains("<packages") || head.contains("line-rate"))
}

pub fn read(text: &str) -> Result<RawCoverage> {
    let (mut coverage, mut section) = (RawCoverage::default(), Section::default());
    let (mut roots, mut in_source) = (Vec::<String>::new(), false);
    let (mut path, mut method) = (None, None::<(String, BTreeMap<u32, f64>)>);
    // A line may be listed under its method, its class or both, and is not to be counted twice.
    let mut lines: BTreeMap<u32, f64> = BTreeMap::new();
    xml::walk(text, "<coverage", |item| {
        match item {
            Item::Open("source", _) => {
                roots.push(String::new());
                in_source = true;
            }
            Item::Text(text) if in_source => roots.last_mut().into_iter().for_each(|root| root.push_str(text)),
            Item::Close("source") => in_source = false,
            Item::Open("class", class) => {
                // Among several roots, the file's own is found later, by looking under the source root.
                let root = roots.iter().exactly_one().map_or("", |root| root.trim());
                path = Some(coverage.add_path(&super::coverage::joined(root, &class.get("filename"))));
            }
            Item::Open("method", element) => method = Some((element.get("name"), BTreeMap::new())),
            Item::Open("line", line) => {
                let (number, hits) = (line.get("number").parse::<i64>()?, line.get("hits").parse::<f64>()?);
                if let Ok(number @ 1..) = number.try_into() {
                    let most = lines
                        .entry(
                            coverage.sites.add(Site { path: path.context("a line outside any class")?, line: number }),
                        )
                        .or_default();
                    *most = most.max(hits);
                    method.iter_mut().for_each(|(_, own)| _ = own.insert(number, hits));
                }
            }
            Item::Close("method") => {
                if let (Some((name, own)), Some(path)) = (method.take(), path)
                    && let Some((&start, &calls)) = own.first_key_value()
                {
                    section
                        .functions
                        .extend(Hit::of(coverage.functions.add(Function { path, name, start, end: None }), calls));
                }
            }
            _ => {}
        }
        Ok(())
    })?;
    section.sites.extend(lines.into_iter().filter_map(|(site, hits)| Hit::of(site, hits)));
    coverage.sections.push(section);
    Ok(coverage)
}
