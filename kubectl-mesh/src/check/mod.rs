//! `check`: whether the hub and its clusters have what a mesh needs.

mod facts;
mod render;
#[cfg(test)]
mod tests;
mod view;

use crate::cli::Format;
use crate::hub::Hub;
use crate::{Answer, output};
use anyhow::Result;
use facts::Facts;
use jiff::Timestamp;
use view::Checks;

pub async fn run(hub: &Hub, format: Format) -> Result<Answer> {
    let checks = Checks::of(&Facts::fetch(hub).await?, Timestamp::now());
    output::show(&checks, format, render::page)?;
    Ok(checks.passed.into())
}
