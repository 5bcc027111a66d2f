//! Prints results as Markdown rows, and counts the targets that are missed.

use std::{cell::Cell, fmt::Display};

#[derive(Default)]
pub struct Table {
    missed: Cell<usize>,
}

impl Table {
    pub fn note(&self, measure: &str, result: impl Display) {
        println!("| {measure} | {result} | |");
    }

    pub fn at_most(&self, measure: &str, value: f64, limit: f64, unit: &str) {
        self.measure(measure, value, Some(limit), unit);
    }

    pub fn measure(&self, measure: &str, value: f64, limit: Option<f64>, unit: &str) {
        let is_missed = limit.is_some_and(|limit| value > limit);
        self.missed.set(self.missed.get() + usize::from(is_missed));
        let decimals = if value.fract() == 0.0 || value >= 100.0 {
            0
        } else if value >= 10.0 {
            1
        } else {
            2
        };
        let verdict = if is_missed { " **missed**" } else { "" };
        let target = limit.map(|limit| format!("at most {limit}{unit}")).unwrap_or_default();
        println!("| {measure} | {value:.decimals$}{unit}{verdict} | {target} |");
    }

    pub fn missed(&self) -> usize {
        self.missed.get()
    }
}
