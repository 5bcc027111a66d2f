//! `links`: who reads whom.

mod render;
#[cfg(test)]
mod tests;
mod view;

use crate::cli::Format;
use crate::hub::Hub;
use crate::members::MeshWithMembers;
use crate::{Answer, output};
use anyhow::Result;
use view::Links;
pub use view::accounts_for_all;

pub async fn run(hub: &Hub, mesh: Option<&str>, cluster: Option<&str>, format: Format) -> Result<Answer> {
    let mesh = MeshWithMembers::fetch(hub, &hub.key(mesh).await?).await?;
    let links = Links::of(&mesh, cluster)?;
    output::show(&links, format, if format == Format::Dot { render::dot } else { render::page })?;
    Ok((links.failing == 0).into())
}
