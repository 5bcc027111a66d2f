//! Reads which modules of a crate name which others, tests left out.

use anyhow::Result;
use mesh_e2e::tools::repository;
use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};
use syn::{
    ItemMod, ItemUse, UseTree, Visibility,
    visit::{self, Visit},
};

/// A path from the crate's root.
pub type Module = Vec<String>;

pub struct Import {
    pub from: Module,
    pub to: Module,
}

/// What one file declares and names.
#[derive(Default)]
struct File {
    children: Vec<String>,
    paths: Vec<Vec<String>>,
    /// The child that each `pub use` takes a name from.
    exports: BTreeMap<String, String>,
}

pub fn of_crate(name: &str) -> Result<Vec<Import>> {
    let mut files = BTreeMap::new();
    read(&repository().join(name).join("src"), Module::new(), &mut files)?;
    let mut imports = Vec::new();
    for (from, file) in files.iter().filter(|(from, _)| !from.is_empty()) {
        let targets = file.paths.iter().map(|path| resolve(from, path, &files));
        imports.extend(targets.filter(|to| !to.is_empty()).map(|to| Import { from: from.clone(), to }));
    }
    Ok(imports)
}

fn read(source: &Path, module: Module, files: &mut BTreeMap<Module, File>) -> Result<()> {
    let place = source.join(PathBuf::from_iter(&module));
    let candidates = [place.join("mod.rs"), place.join("lib.rs"), place.join("main.rs")];
    let path = candidates.into_iter().find(|path| path.exists()).unwrap_or(place.with_extension("rs"));
    let mut file = File::default();
    file.visit_file(&syn::parse_file(&std::fs::read_to_string(path)?)?);
    for child in &file.children {
        read(source, [&module[..], std::slice::from_ref(child)].concat(), files)?;
    }
    files.insert(module, file);
    Ok(())
}

/// The module that has the item at the end of the path.
fn resolve(from: &Module, path: &[String], files: &BTreeMap<Module, File>) -> Module {
    let mut module = from.clone();
    for segment in path {
        let file = &files[&module];
        match segment.as_str() {
            "crate" => module.clear(),
            "super" => _ = module.pop(),
            _ if file.children.contains(segment) => module.push(segment.clone()),
            _ => {
                module
                    .extend(file.exports.get(segment).filter(|child| file.children.contains(child)).cloned());
                break;
            }
        }
    }
    module
}

fn paths_in(tree: &UseTree) -> Vec<Vec<String>> {
    match tree {
        UseTree::Path(path) => paths_in(&path.tree)
            .into_iter()
            .map(|rest| [vec![path.ident.to_string()], rest].concat())
            .collect(),
        UseTree::Name(name) => vec![vec![name.ident.to_string()]],
        UseTree::Rename(rename) => vec![vec![rename.ident.to_string()]],
        UseTree::Glob(_) => vec![vec!["*".into()]],
        UseTree::Group(group) => group.items.iter().flat_map(paths_in).collect(),
    }
}

impl Visit<'_> for File {
    fn visit_item_mod(&mut self, module: &ItemMod) {
        if !module.attrs.iter().any(|attribute| attribute.path().is_ident("cfg")) {
            self.children.push(module.ident.to_string());
        }
    }

    fn visit_item_use(&mut self, item: &ItemUse) {
        for path in paths_in(&item.tree) {
            if let ([child, .., name], Visibility::Public(_)) = (&path[..], &item.vis) {
                self.exports.insert(name.clone(), child.clone());
            }
            self.paths.push(path);
        }
    }

    fn visit_path(&mut self, path: &syn::Path) {
        self.paths.push(path.segments.iter().map(|segment| segment.ident.to_string()).collect());
        visit::visit_path(self, path);
    }
}
