//! A `.gcno` file: each function's blocks, arcs and lines.

use std::borrow::Cow;

use anyhow::{Context, Result, ensure};

use super::words::{self, Header, Words};

pub struct Notes<'a> {
    pub header: Header,
    /// Where the compiler ran. Clang and GCC 8 do not say.
    pub folder: Option<Cow<'a, str>>,
    pub from_clang: bool,
    pub(super) functions: Vec<Function<'a>>,
}

/// A function whose graph is not parsed yet: most of those in C++ come from system headers, and never will be.
pub struct Function<'a> {
    pub ident: u32,
    pub checksums: [u32; 2],
    pub name: &'a [u8],
    pub file: &'a [u8],
    pub start: u32,
    pub end: Option<u32>,
    gcc: u32,
    records: Words<'a>,
}

#[derive(Default)]
pub struct Graph<'a> {
    pub blocks: usize,
    /// In the order of their counters.
    pub arcs: Vec<Arc>,
    pub locations: Vec<Location<'a>>,
}

#[derive(Clone, Copy, Debug)]
pub struct Arc {
    pub from: u32,
    pub to: u32,
    /// An arc on the spanning tree has no counter.
    pub on_tree: bool,
    /// Stands for a call that may not return.
    pub fake: bool,
}

/// The lines of one block in one file.
pub struct Location<'a> {
    pub block: u32,
    pub file: &'a [u8],
    pub lines: Vec<u32>,
}

impl<'a> Notes<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self> {
        ensure!(words::is_notes(bytes), "not a .gcno file");
        let (header, mut words) = Words::open(bytes)?;
        let folder = (header.gcc >= 9).then(|| words.string()).transpose()?;
        if header.gcc >= 8 {
            words.word()?; // Whether blocks that never ran are marked.
        }
        let from_clang = header.gcc < 8 || folder == Some(b".");
        let mut functions = Vec::new();
        while let Some((tag, mut body)) = words.record()? {
            if tag != words::FUNCTION {
                continue;
            }
            let (ident, checksums, name) = (body.word()?, [body.word()?, body.word()?], body.string()?);
            let artificial = header.gcc >= 8 && body.word()? != 0;
            let (file, start) = (body.string()?, body.word()?);
            let end = (header.gcc >= 8).then(|| body.word().and_then(|_column| body.word())).transpose()?;
            // gcov leaves out what the compiler made up, and llvm-cov does not.
            if !artificial || from_clang {
                functions.push(Function {
                    ident,
                    checksums,
                    name,
                    file,
                    start,
                    end,
                    gcc: header.gcc,
                    records: words.clone(),
                });
            }
        }
        Ok(Self { header, folder: folder.filter(|_| !from_clang).map(String::from_utf8_lossy), from_clang, functions })
    }
}

impl<'a> Function<'a> {
    pub fn graph(&self) -> Result<Graph<'a>> {
        let (mut graph, mut records) = (Graph::default(), self.records.clone());
        while let Some((tag, mut body)) = records.record()?.filter(|(tag, _)| *tag != words::FUNCTION) {
            let blocks = graph.blocks;
            let block = |body: &mut Words| {
                body.word().ok().filter(|&block| (block as usize) < blocks).context("a damaged flow graph")
            };
            match tag {
                words::BLOCKS if blocks == 0 => {
                    graph.blocks = if self.gcc >= 8 { body.word()? as usize } else { body.words_left() };
                    ensure!(graph.blocks <= self.records.words_left() + 2, "a damaged flow graph");
                }
                words::ARCS => {
                    let from = block(&mut body)?;
                    while !body.is_empty() {
                        let (to, flags) = (block(&mut body)?, body.word()?);
                        graph.arcs.push(Arc { from, to, on_tree: flags & 1 != 0, fake: flags & 2 != 0 });
                    }
                }
                words::LINES => {
                    let block = block(&mut body)?;
                    while !body.is_empty() {
                        match (body.word()?, graph.locations.last_mut()) {
                            (0, _) => match body.string()? {
                                [] => break,
                                file => graph.locations.push(Location { block, file, lines: Vec::new() }),
                            },
                            (line, Some(location)) => location.lines.push(line),
                            (_, None) => {}
                        }
                    }
                }
                _ => {}
            }
        }
        Ok(graph)
    }
}
