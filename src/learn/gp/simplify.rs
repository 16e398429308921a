//! A formula as a person would write it: constants folded, like terms gathered, the heaviest first.

use std::fmt;

use itertools::Itertools;

use super::{
    Formula,
    forest::{Forest, Shape, Tree},
    operator::Operator,
};

/// A constant plus weighted terms, each of which is an input or something that is not linear.
#[derive(Clone, Default, PartialEq)]
struct Sum {
    constant: f64,
    terms: Vec<(String, f64)>,
}

impl fmt::Display for Formula {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let (forest, tree, names) = self.planted().map_err(|_| fmt::Error)?;
        // A constant added to every score changes no ranking.
        Sum { constant: 0.0, ..Sum::of(&forest, tree, &names) }.fmt(out)
    }
}

impl Sum {
    fn of(forest: &Forest, tree: Tree, names: &[String]) -> Self {
        let (operator, a, b) = match forest[tree].shape {
            Shape::Input(input) => return Self::term(names[input as usize].clone(), 1.0),
            Shape::Constant(bits) => return Self::constant(f64::from_bits(bits)),
            Shape::Apply(operator, a, b) => (operator, Self::of(forest, a, names), b),
        };
        let b = if operator.arity() == 2 { Self::of(forest, b, names) } else { a.clone() };
        match (operator, a.as_constant(), b.as_constant()) {
            (_, Some(a), Some(b)) => Self::constant(operator.apply(a, b)),
            (Operator::Add, ..) => a.plus(b, 1.0),
            (Operator::Subtract, ..) => a.plus(b, -1.0),
            (Operator::Multiply, Some(factor), _) => Self::default().plus(b, factor),
            (Operator::Multiply, _, Some(factor)) => Self::default().plus(a, factor),
            (Operator::Multiply, ..) => {
                let ((a, first), (b, second)) = (a.factor(), b.factor());
                Self::term([a, b].into_iter().sorted().join("*"), first * second)
            }
            (Operator::Divide, _, Some(0.0)) => Self::constant(1.0),
            (Operator::Divide, _, Some(divisor)) => Self::default().plus(a, 1.0 / divisor),
            (Operator::Divide, ..) if a == b => Self::constant(1.0),
            // No weight is moved out of a quotient, which is 1 wherever its divisor is 0.
            (Operator::Divide, ..) => Self::term(format!("({}/{})", a.operand(), b.operand()), 1.0),
            (Operator::Max | Operator::Min, ..) if a == b => a,
            (Operator::Max, ..) => Self::term(format!("max({a}, {b})"), 1.0),
            (Operator::Min, ..) => Self::term(format!("min({a}, {b})"), 1.0),
            (Operator::Root, ..) => Self::term(format!("root({a})"), 1.0),
            (Operator::Squash, ..) => Self::term(format!("squash({a})"), 1.0),
        }
    }

    fn constant(constant: f64) -> Self {
        Self { constant, terms: Vec::new() }
    }

    fn term(text: String, weight: f64) -> Self {
        Self { constant: 0.0, terms: vec![(text, weight)] }
    }

    fn as_constant(&self) -> Option<f64> {
        self.terms.is_empty().then_some(self.constant)
    }

    fn plus(mut self, other: Self, factor: f64) -> Self {
        self.constant += factor * other.constant;
        for (text, weight) in other.terms {
            match self.terms.iter_mut().find(|(known, _)| *known == text) {
                Some((_, total)) => *total += factor * weight,
                None => self.terms.push((text, factor * weight)),
            }
        }
        self.terms.retain(|(_, weight)| *weight != 0.0);
        self.terms.sort_by(|a, b| b.1.abs().total_cmp(&a.1.abs()).then_with(|| a.0.cmp(&b.0)));
        self
    }

    /// As part of a product, with the weight that can be moved out of it.
    fn factor(&self) -> (String, f64) {
        match &self.terms[..] {
            [only] if self.constant == 0.0 => only.clone(),
            _ => (format!("({self})"), 1.0),
        }
    }

    fn operand(&self) -> String {
        let text = self.to_string();
        if text.contains([' ', '*']) { format!("({text})") } else { text }
    }
}

impl fmt::Display for Sum {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let constant = (self.constant != 0.0 || self.terms.is_empty()).then_some(("", self.constant));
        for (position, (text, weight)) in
            self.terms.iter().map(|(text, weight)| (text.as_str(), *weight)).chain(constant).enumerate()
        {
            let sign = [["", "-"], [" + ", " - "]][usize::from(position > 0)][usize::from(weight < 0.0)];
            // Two significant digits, and whole numbers in full.
            let size: f64 = if weight.fract() == 0.0 {
                weight.abs()
            } else {
                format!("{:.1e}", weight.abs()).parse().unwrap_or(f64::NAN)
            };
            match (text, size) {
                ("", _) => write!(out, "{sign}{size}")?,
                (_, 1.0) => write!(out, "{sign}{text}")?,
                _ => write!(out, "{sign}{size}*{text}")?,
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// From prefix notation over the inputs `a` and `b`.
    fn simplified(prefix: &str) -> String {
        let token = |word: &str| match (word, word.parse::<f64>()) {
            (_, Ok(value)) => serde_json::json!({ "constant": value }),
            ("a" | "b", _) => serde_json::json!({ "input": usize::from(word == "b") }),
            _ => serde_json::json!({ "apply": word }),
        };
        let json = serde_json::json!({ "inputs": ["a", "b"], "tree": prefix.split(' ').map(token).collect_vec() });
        serde_json::from_value::<Formula>(json).unwrap().to_string()
    }

    #[test]
    fn constants_fold_and_like_terms_gather() {
        assert_eq!(simplified("multiply 2 add add a 5 subtract multiply 0.25 a multiply b 3"), "-6*b + 2.5*a");
        assert_eq!(simplified("add subtract a a multiply divide b b root add b root 4"), "root(b + 2)");
        assert_eq!(simplified("add multiply multiply 2 b a multiply a b"), "3*a*b");
        assert_eq!(simplified("divide max a a multiply a subtract b 1"), "(a/((b - 1)*a))");
    }
}
