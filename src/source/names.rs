//! Turns the function names in coverage into names as people write them.

use crate::domain::text;

/// A function's symbol, taken apart.
#[derive(Clone, Debug, PartialEq)]
pub struct Symbol {
    /// Qualified, without return type, template arguments or parameters.
    pub name: String,
    pub parameters: String,
    pub role: Role,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    Written,
    /// A lambda, a member of a local class or an outlined part: it belongs to the function around it.
    Local,
    /// Made by the compiler, such as a static initialiser.
    Generated,
}

const GENERATED: &[&str] =
    &["_GLOBAL__", "__static_initialization", "__cxx_global", "__clang_call_terminate", "__tls_init"];

impl Symbol {
    /// Takes a C name, a mangled C++ name or a demangled one.
    pub fn parse(symbol: &str) -> Self {
        // llvm-cov writes functions with internal linkage as `file.c:name`.
        let unprefixed =
            symbol.split_once([':', ';']).filter(|(file, rest)| file.contains('.') && !rest.starts_with(':'));
        let symbol = unprefixed.map_or(symbol, |(_, name)| name);
        let mangled =
            symbol.starts_with("_Z").then(|| cpp_demangle::Symbol::new(symbol).ok()?.demangle().ok()).flatten();
        let full = text::one_line(mangled.as_deref().unwrap_or(symbol)).replace("(anonymous namespace)::", "");
        let full = without_template_arguments(&full.replace("[abi:cxx11]", ""));

        let operator = operator_span(&full);
        let name_end = full[operator.end..].find('(').map_or(full.len(), |at| operator.end + at);
        let name_start =
            full[..if operator.is_empty() { name_end } else { operator.start }].rfind(' ').map_or(0, |at| at + 1);
        let (name, parameters) = (full[name_start..name_end].trim_start_matches(['*', '&']), &full[name_end..]);
        let role = if GENERATED.iter().any(|prefix| name.starts_with(prefix)) {
            Role::Generated
        } else if symbol.starts_with("_ZZ") || name.contains("{lambda") || is_nested(parameters) || name.contains('.') {
            Role::Local
        } else {
            Role::Written
        };
        let name = if name.is_empty() { full.as_str() } else { name };
        Self { name: name.replace("{lambda", "lambda"), parameters: parameters.into(), role }
    }
}

/// `parse_number` for `json::Reader::parse_number`.
pub fn unqualified(name: &str) -> &str {
    let operator = operator_span(name);
    let scope = &name[..if operator.is_empty() { name.len() } else { operator.start }];
    scope.rfind("::").map_or(name, |at| &name[at + 2..])
}

pub fn without_template_arguments(name: &str) -> String {
    let (mut plain, mut depth, mut rest) = (String::new(), 0usize, name);
    while let Some(c) = rest.chars().next() {
        let operator = if depth == 0 && !plain.ends_with(is_identifier) { operator_length(rest) } else { None };
        let (piece, after) = rest.split_at(operator.unwrap_or(c.len_utf8()));
        match piece {
            "<" if depth == 0 => {
                plain.truncate(plain.trim_end().len());
                depth = 1;
            }
            "<" => depth += 1,
            ">" if depth > 0 => depth -= 1,
            _ if depth == 0 => plain.push_str(piece),
            _ => {}
        }
        rest = after;
    }
    plain.trim_end().to_owned()
}

/// Whether another scope follows the parameter list, as in `f(int)::Local::g()`.
fn is_nested(parameters: &str) -> bool {
    parameters.contains(")::") || parameters.contains(") const::")
}

/// Where `operator<` or the like stands before the parameters; empty if nowhere.
fn operator_span(name: &str) -> std::ops::Range<usize> {
    let before_parameters = &name[..name.find('(').unwrap_or(name.len())];
    let starts = before_parameters.match_indices("operator").filter(|&(at, _)| !name[..at].ends_with(is_identifier));
    starts.filter_map(|(at, _)| Some(at..at + operator_length(&name[at..])?)).next().unwrap_or(0..0)
}

fn operator_length(text: &str) -> Option<usize> {
    let symbol = text.strip_prefix("operator").filter(|rest| !rest.starts_with(is_identifier))?;
    let bracketed = ["()", "<=>", "<<=", "<<", "<=", "<", "->*", "->", ">>=", ">>", ">=", ">"];
    Some("operator".len() + bracketed.iter().find(|known| symbol.starts_with(**known)).map_or(0, |known| known.len()))
}

fn is_identifier(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_qualified_and_bare() {
        for (symbol, name) in [
            ("parse_number", "parse_number"),
            ("lexer.c:skip", "skip"),
            ("_ZN4Json5Value5clearEv", "Json::Value::clear"),
            ("_ZN3geo12_GLOBAL__N_13BoxIiEC2Ev", "geo::Box::Box"),
            ("_Z3maxIiET_S0_S0_", "max"),
            ("_ZNK3geo3BoxltERKS0_", "geo::Box::operator<"),
            ("_ZN3geo3BoxclEi", "geo::Box::operator()"),
            ("_ZNK3geo3BoxcvbEv", "geo::Box::operator bool"),
            ("_ZN3geo4nameB5cxx11Ev", "geo::name"),
            ("std::vector<int, A<int> > *geo::make<int>(int, char)", "geo::make"),
            ("bool operator< <int>(int)", "operator<"),
            ("find_operator_table(int)", "find_operator_table"),
        ] {
            assert_eq!(Symbol::parse(symbol).name, name);
            assert_eq!(Symbol::parse(symbol).role, Role::Written, "{symbol}");
        }
    }

    #[test]
    fn lambdas_and_initialisers_are_not_methods() {
        assert_eq!(Symbol::parse("_ZZ4mainENKUliE_clEi").role, Role::Local);
        assert_eq!(Symbol::parse("main::{lambda(int)#1}::operator()(int) const").role, Role::Local);
        assert_eq!(Symbol::parse("f(int)::$_0::operator()() const").role, Role::Local);
        assert_eq!(Symbol::parse("_Z41__static_initialization_and_destruction_0ii").role, Role::Generated);
    }
}
