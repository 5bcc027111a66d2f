//! The objects in the files and folders that the user names.

use super::documents;
use anyhow::{Context, Result};
use serde_json::Value;
use std::{fs, io::Read, path::Path};

pub fn read(path: &Path, is_recursive: bool) -> Result<Vec<Value>> {
    let objects = match path.is_dir() {
        true => return read_folder(path, is_recursive),
        false => read_file(path).and_then(|bytes| documents::parse(&bytes)),
    };
    objects.with_context(|| format!("cannot read {}", path.display()))
}

fn read_folder(folder: &Path, is_recursive: bool) -> Result<Vec<Value>> {
    let entries = fs::read_dir(folder).and_then(Iterator::collect::<Result<Vec<_>, _>>);
    let mut entries = entries.with_context(|| format!("cannot read {}", folder.display()))?;
    entries.sort_by_key(fs::DirEntry::path);
    let mut objects = Vec::new();
    for entry in entries {
        let path = entry.path();
        let has_objects =
            path.extension().is_some_and(|it| ["yaml", "yml", "json"].iter().any(|known| it == *known))
                && path.file_stem().is_some_and(|stem| stem != "kustomization");
        // A link to a folder is not followed, so none can lead in a circle.
        if (has_objects && !path.is_dir()) || (is_recursive && entry.file_type()?.is_dir()) {
            objects.extend(read(&path, is_recursive)?);
        }
    }
    Ok(objects)
}

fn read_file(file: &Path) -> Result<Vec<u8>> {
    if file != Path::new("-") {
        return Ok(fs::read(file)?);
    }
    let mut bytes = Vec::new();
    std::io::stdin().read_to_end(&mut bytes)?;
    Ok(bytes)
}
