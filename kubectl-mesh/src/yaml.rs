//! YAML and JSON, as people and their editors save them.

use anyhow::{Result, anyhow, ensure};
use serde_json::Value;

pub fn documents(bytes: &[u8]) -> Result<Vec<Value>> {
    // The decoder follows a byte order mark, as on the UTF-16 that Windows PowerShell writes.
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    ensure!(!is_malformed, "it is not valid text; save it as UTF-8");
    let text = text.replace("\r\n", "\n");
    // Files that were joined with `cat` each bring their own byte order mark.
    let text = text.replace("\n\u{feff}", "\n");
    serde_saphyr::from_multiple(&text).map_err(|error| {
        // The lines after the first quote the file, which may contain a Secret.
        anyhow!("{}", error.to_string().lines().next().unwrap_or_default().trim_start_matches("error: "))
    })
}
