//! `paidhook providers`: the built-in profiles.

use std::collections::BTreeMap;
use std::process::ExitCode;

use anyhow::Result;
use paidhook_core::profile::Profile;
use paidhook_core::{Provider, profile_json};
use serde_json::Value;

use super::Common;
use crate::output::{print_json, table};

pub(crate) fn run(common: &Common, name: Option<&str>) -> Result<ExitCode> {
    if let Some(name) = name {
        print_json(&serde_json::from_str::<Value>(profile_json(name)?)?)?;
        return Ok(ExitCode::SUCCESS);
    }
    let mut rows = Vec::new();
    for name in paidhook_core::providers() {
        let profile = Profile::resolve(&Provider::Name(name.to_owned()))?;
        let lookup = match (profile.requires_lookup(), &profile.lookup) {
            (true, _) => "required",
            (false, Some(_)) => "optional",
            (false, None) => "none",
        };
        rows.push([name.to_owned(), profile.title.clone(), lookup.to_owned()]);
    }
    let titles = ["name", "title", "lookup"];
    let objects = rows.iter().map(|row| titles.iter().zip(row).collect::<BTreeMap<_, _>>());
    common.show(&objects.collect::<Vec<_>>(), |_| table(titles, rows.clone()))
}
