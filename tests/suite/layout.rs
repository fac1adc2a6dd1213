//! No file in `host` and `node` imports itself by way of others.
//!
//! A file imports the file that defines an item which it names. So a `mod.rs` that only declares modules and re-exports
//! their items is imported by nobody, and naming a module imports nothing until an item of it is named.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::path::Path;

use proc_macro2::{TokenStream, TokenTree};
use syn::visit::{self, Visit};
use syn::{Item, UseTree, Visibility};
use walkdir::WalkDir;

use crate::support::{Folder, shipped};

/// A path as in Rust. That of a module starts below `crate`.
type Segments = Vec<String>;
/// The files that each file imports.
type Imports<'a> = BTreeMap<&'a str, BTreeSet<&'a str>>;

/// Imports can lead in a circle, as `use regex::regex` seems to.
const MOST_HOPS: usize = 8;

#[derive(Default)]
struct Module {
    file: String,
    defined: BTreeSet<String>,
    /// What `use` brings in, by its name here.
    used: BTreeMap<String, Segments>,
    globs: Vec<Segments>,
    /// Every path that it names, apart from the re-exports of a `mod.rs`.
    named: Vec<Segments>,
}

enum Found<'a> {
    Module(Segments),
    Item { file: &'a str },
}

#[derive(Default)]
struct Sources(BTreeMap<Segments, Module>);

impl Sources {
    fn read(root: &Path, folders: &[&str]) -> Sources {
        let mut sources = Sources::default();
        for entry in folders.iter().flat_map(|folder| WalkDir::new(root.join(folder))) {
            let entry = entry.unwrap();
            let file = entry.path().strip_prefix(root).unwrap().to_str().unwrap();
            let Some(stem) = file.strip_suffix(".rs") else { continue };
            let path = stem.trim_end_matches("/mod").split('/').map(String::from).collect();
            let syntax = syn::parse_file(&std::fs::read_to_string(entry.path()).unwrap()).unwrap();
            sources.add(path, file, &syntax.items);
        }
        sources
    }

    fn add(&mut self, path: Segments, file: &str, items: &[Item]) {
        let mut module = Module { file: file.into(), ..Module::default() };
        for item in items {
            if let Item::Mod(inner) = item {
                if let Some((_, items)) = &inner.content {
                    self.add(joined(&path, &inner.ident), file, items);
                }
            } else {
                module.defined.extend(name_of(item));
                module.visit_item(item);
            }
        }
        self.0.insert(path, module);
    }

    /// What a path stands for in a module. None for all that lies outside these sources.
    fn resolve(&self, from: &[String], path: &[String], hops: usize) -> Option<Found<'_>> {
        let mut module = from.to_vec();
        for (position, segment) in path.iter().enumerate() {
            match segment.as_str() {
                "crate" => module.clear(),
                "self" => {}
                "super" => drop(module.pop()),
                name => match self.look_up(&module, name, position + 1 == path.len(), hops)? {
                    Found::Module(inner) => module = inner,
                    item @ Found::Item { .. } => return Some(item),
                },
            }
        }
        Some(Found::Module(module))
    }

    fn look_up(&self, path: &[String], name: &str, is_last: bool, hops: usize) -> Option<Found<'_>> {
        let child = Some(joined(path, name)).filter(|child| self.0.contains_key(child)).map(Found::Module);
        let Some(module) = self.0.get(path) else { return child };
        // A module and a function may have the same name, as in `open::open`.
        if child.is_some() && !is_last {
            return child;
        }
        if module.defined.contains(name) {
            return Some(Found::Item { file: &module.file });
        }
        let hops = hops.checked_sub(1)?;
        if let Some(used) = module.used.get(name) {
            return self.resolve(path, used, hops);
        }
        child.or_else(|| module.globs.iter().find_map(|glob| self.resolve(path, &joined(glob, name), hops)))
    }

    fn imports(&self) -> Imports<'_> {
        let mut imports = Imports::new();
        for (path, module) in &self.0 {
            let imported = imports.entry(&module.file).or_default();
            for named in &module.named {
                if let Some(Found::Item { file }) = self.resolve(path, named, MOST_HOPS)
                    && file != module.file
                {
                    imported.insert(file);
                }
            }
        }
        imports
    }
}

fn joined(path: &[String], last: impl ToString) -> Segments {
    [path, &[last.to_string()]].concat()
}

fn name_of(item: &Item) -> Option<String> {
    let name = match item {
        Item::Const(item) => &item.ident,
        Item::Enum(item) => &item.ident,
        Item::Fn(item) => &item.sig.ident,
        Item::Static(item) => &item.ident,
        Item::Struct(item) => &item.ident,
        Item::Trait(item) => &item.ident,
        Item::Type(item) => &item.ident,
        Item::Union(item) => &item.ident,
        Item::Macro(item) => return item.ident.as_ref().map(ToString::to_string).or_else(|| first_word(&item.mac)),
        _ => return None,
    };
    Some(name.to_string())
}

/// A macro that defines an item, as `stored_enum!` does, takes its name first.
fn first_word(call: &syn::Macro) -> Option<String> {
    call.tokens.clone().into_iter().find(|token| matches!(token, TokenTree::Ident(_))).map(|word| word.to_string())
}

impl Module {
    fn add_use(&mut self, prefix: &[String], tree: &UseTree, is_import: bool) {
        let (original, name) = match tree {
            UseTree::Path(path) => return self.add_use(&joined(prefix, &path.ident), &path.tree, is_import),
            UseTree::Glob(_) => return self.globs.push(prefix.to_vec()),
            UseTree::Group(group) => {
                for tree in &group.items {
                    self.add_use(prefix, tree, is_import);
                }
                return;
            }
            UseTree::Name(name) => (&name.ident, &name.ident),
            UseTree::Rename(rename) => (&rename.ident, &rename.rename),
        };
        let path = joined(prefix, original);
        if is_import {
            self.named.push(path.clone());
        }
        let name = if name == "self" { prefix.last().unwrap().clone() } else { name.to_string() };
        self.used.insert(name, path);
    }

    /// The arguments of a macro are mere tokens, in which words with `::` between them count as a path.
    fn add_tokens(&mut self, tokens: TokenStream) {
        let mut path = Segments::new();
        let mut colons = 0;
        for token in tokens {
            if matches!(&token, TokenTree::Punct(mark) if mark.as_char() == ':') {
                colons += 1;
                continue;
            }
            if colons != 2 {
                self.named.push(std::mem::take(&mut path));
            }
            colons = 0;
            match token {
                TokenTree::Ident(word) => path.push(word.to_string()),
                TokenTree::Group(group) => self.add_tokens(group.stream()),
                TokenTree::Punct(_) | TokenTree::Literal(_) => {}
            }
        }
        self.named.push(path);
    }
}

impl Visit<'_> for Module {
    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        let is_reexport = self.file.ends_with("/mod.rs") && !matches!(item.vis, Visibility::Inherited);
        self.add_use(&[], &item.tree, !is_reexport);
    }

    fn visit_path(&mut self, path: &syn::Path) {
        self.named.push(path.segments.iter().map(|segment| segment.ident.to_string()).collect());
        visit::visit_path(self, path);
    }

    fn visit_token_stream(&mut self, tokens: &TokenStream) {
        self.add_tokens(tokens.clone());
    }
}

/// The shortest way from a file back to itself.
fn cycle_through<'a>(imports: &Imports<'a>, start: &'a str) -> Option<Vec<&'a str>> {
    let mut ways = VecDeque::from([vec![start]]);
    let mut seen = BTreeSet::new();
    while let Some(way) = ways.pop_front() {
        for &next in &imports[way.last()?] {
            let longer = [&way[..], &[next]].concat();
            if next == start {
                return Some(longer);
            }
            if seen.insert(next) {
                ways.push_back(longer);
            }
        }
    }
    None
}

/// Every file that is in a cycle is named in one of these.
fn cycles(root: &Path) -> Vec<String> {
    let sources = Sources::read(root, &["host", "node"]);
    let imports = sources.imports();
    let mut reported = BTreeSet::new();
    let mut cycles = Vec::new();
    for &file in imports.keys() {
        if !reported.contains(file)
            && let Some(cycle) = cycle_through(&imports, file)
        {
            cycles.push(cycle.join(" → "));
            reported.extend(cycle);
        }
    }
    cycles
}

#[test]
fn no_files_of_host_and_node_import_each_other() {
    let cycles = cycles(Path::new(&shipped("src")));
    assert!(cycles.is_empty(), "move what they share into a file of its own:\n{}", cycles.join("\n"));
}

#[test]
fn a_cycle_is_found_however_its_imports_are_written() {
    let with_b = |text: &str| {
        let folder = Folder::with(&[
            ("host/mod.rs", "mod a; mod b; mod open; pub use self::{a::A as Renamed, open::open}; fn own() { b::b() }"),
            ("host/a.rs", "use super::b::b; pub struct A; stored_enum!(Made for Live {});"),
            ("host/b.rs", &format!("pub fn b() {{}} {text}")),
            ("host/open.rs", "pub fn open() { super::b::b() }"),
            ("node/mod.rs", "pub fn far() { crate::host::Renamed; }"),
        ]);
        cycles(&folder.path(""))
    };
    for harmless in ["", "use super::a;", "use other::a::A;", "/// [`super::a::A`]\nfn f() { \"super::a::A\"; }"] {
        assert!(with_b(harmless).is_empty(), "{harmless}");
    }
    for import in [
        "use super::a::A;",
        "use crate::host::{a::{self, A}};",
        "use super::Renamed;",
        "use super::a::Made;",
        "use super::a::*; fn f(_: A) {}",
        "use super::a::{self}; fn f(_: Vec<a::A>) {}",
        "fn f() { super::a::A::new(); }",
        "fn f() { println!(\"{}\", Pair { key: crate::host::a::A }); }",
        "mod inner { use super::super::a::A; }",
    ] {
        assert_eq!(with_b(import), ["host/a.rs → host/b.rs → host/a.rs"], "{import}");
    }
    assert_eq!(with_b("use super::own;"), ["host/b.rs → host/mod.rs → host/b.rs"]);
    assert_eq!(with_b("use super::open;"), ["host/b.rs → host/open.rs → host/b.rs"]);
    assert_eq!(with_b("use crate::node::far;"), ["host/a.rs → host/b.rs → node/mod.rs → host/a.rs"]);
}
