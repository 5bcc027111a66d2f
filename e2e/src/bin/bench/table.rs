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
        let verdict = if value <= limit { "" } else { " **missed**" };
        self.missed.set(self.missed.get() + verdict.len().min(1));
        let decimals = if value.fract() == 0.0 || value >= 100.0 {
            0
        } else if value >= 10.0 {
            1
        } else {
            2
        };
        println!("| {measure} | {value:.decimals$}{unit}{verdict} | at most {limit}{unit} |");
    }

    pub fn missed(&self) -> usize {
        self.missed.get()
    }
}
