//! Metric formulas: arithmetic over event counts.

/// Imported formulas are untrusted. Real ones nest under 10 deep and have under 100 steps.
const MAX_DEPTH: usize = 48;
const MAX_STEPS: usize = 2000;

/// A measured quantity that a formula reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Input {
    /// The count of the event with this code.
    Event(u32),
    /// Elapsed seconds.
    Duration,
    /// Seconds on a CPU: task-clock or cpu-clock.
    CpuTime,
    /// Issue slots in a cycle, on a core whose table lacks the figure.
    Slots,
    /// The vector length, on a core whose table lacks the figure.
    SveBits,
}

/// Why a formula cannot be used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum FormulaError {
    /// Not arithmetic that we know.
    #[error("cannot read the formula at `{0}`")]
    Syntax(String),
    /// An operand is neither an event nor a metric of this core.
    #[error("`{0}` is not an event or metric of this core")]
    Unknown(String),
    /// Past the limits, which a metric that refers to itself always is.
    #[error("the formula is too large or refers to itself")]
    TooLarge,
}

/// What a name in a formula stands for.
pub(crate) enum Operand<'a> {
    Input(Input),
    Constant(f64),
    /// The formula of another metric.
    Text(&'a str),
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Step {
    Constant(f64),
    Input(usize),
    Apply(Operator),
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    Min,
    Max,
}

/// A formula tied to one core, with the metrics that it mentions written out.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Formula {
    inputs: Vec<Input>,
    /// Postfix.
    steps: Vec<Step>,
}

impl Formula {
    pub(crate) fn compile<'a>(
        text: &'a str,
        lookup: &dyn Fn(&str) -> Option<Operand<'a>>,
    ) -> Result<Self, FormulaError> {
        let mut parser = Parser {
            rest: text,
            lookup,
            formula: Self::default(),
            depth: 0,
        };
        parser.whole(text)?;
        Ok(parser.formula)
    }

    /// What the formula reads, each once, in order of first use.
    pub fn inputs(&self) -> &[Input] {
        &self.inputs
    }

    /// The codes of the events among the inputs.
    pub fn events(&self) -> impl Iterator<Item = u32> {
        self.inputs.iter().filter_map(|input| match input {
            Input::Event(code) => Some(*code),
            _ => None,
        })
    }

    /// The result for `values`, given in the order of [`Formula::inputs`].
    /// `None` if any step divides by zero, or a value is missing or NaN.
    pub fn evaluate(&self, values: &[f64]) -> Option<f64> {
        let mut stack = Vec::with_capacity(8);
        for step in &self.steps {
            let value = match *step {
                Step::Constant(value) => value,
                Step::Input(index) => *values.get(index)?,
                Step::Apply(operator) => {
                    let (right, left): (f64, f64) = (stack.pop()?, stack.pop()?);
                    match operator {
                        Operator::Add => left + right,
                        Operator::Subtract => left - right,
                        Operator::Multiply => left * right,
                        Operator::Divide => left / right,
                        Operator::Min => left.min(right),
                        Operator::Max => left.max(right),
                    }
                }
            };
            stack.push(Some(value).filter(|value| value.is_finite())?);
        }
        stack.pop()
    }
}

struct Parser<'a, 'l> {
    rest: &'a str,
    lookup: &'l dyn Fn(&str) -> Option<Operand<'a>>,
    formula: Formula,
    depth: usize,
}

type Parsed = Result<(), FormulaError>;

impl<'a> Parser<'a, '_> {
    fn whole(&mut self, text: &'a str) -> Parsed {
        let outer = std::mem::replace(&mut self.rest, text);
        self.sum()?;
        if !self.rest.trim().is_empty() {
            return Err(self.syntax());
        }
        self.rest = outer;
        Ok(())
    }

    fn sum(&mut self) -> Parsed {
        self.product()?;
        while let Some(sign) = self.eat(&['+', '-']) {
            self.product()?;
            self.emit(Step::Apply(if sign == '+' {
                Operator::Add
            } else {
                Operator::Subtract
            }))?;
        }
        Ok(())
    }

    fn product(&mut self) -> Parsed {
        self.factor()?;
        while let Some(sign) = self.eat(&['*', '/']) {
            self.factor()?;
            self.emit(Step::Apply(if sign == '*' {
                Operator::Multiply
            } else {
                Operator::Divide
            }))?;
        }
        Ok(())
    }

    fn factor(&mut self) -> Parsed {
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return Err(FormulaError::TooLarge);
        }
        match self.eat(&['(', '-']) {
            Some('(') => {
                self.sum()?;
                self.expect(')')?;
            }
            Some(_) => {
                self.emit(Step::Constant(0.0))?;
                self.factor()?;
                self.emit(Step::Apply(Operator::Subtract))?;
            }
            None => self.word()?,
        }
        self.depth -= 1;
        Ok(())
    }

    fn word(&mut self) -> Parsed {
        let end = self
            .rest
            .find(|c: char| !c.is_ascii_alphanumeric() && !"_.#".contains(c));
        let (word, rest) = self.rest.split_at(end.unwrap_or(self.rest.len()));
        if word.is_empty() {
            return Err(self.syntax());
        }
        self.rest = rest;
        let function = match word {
            "min" => Operator::Min,
            "max" => Operator::Max,
            "d_ratio" => Operator::Divide,
            _ => return self.operand(word),
        };
        self.expect('(')?;
        self.sum()?;
        self.expect(',')?;
        self.sum()?;
        self.expect(')')?;
        self.emit(Step::Apply(function))
    }

    fn operand(&mut self, word: &str) -> Parsed {
        let operand = word
            .parse()
            .ok()
            .map(Operand::Constant)
            .or_else(|| (self.lookup)(word));
        match operand.ok_or_else(|| FormulaError::Unknown(word.into()))? {
            Operand::Constant(value) => self.emit(Step::Constant(value)),
            Operand::Text(text) => self.whole(text),
            Operand::Input(input) => {
                let inputs = &mut self.formula.inputs;
                let index = inputs
                    .iter()
                    .position(|other| *other == input)
                    .unwrap_or_else(|| {
                        inputs.push(input);
                        inputs.len() - 1
                    });
                self.emit(Step::Input(index))
            }
        }
    }

    fn emit(&mut self, step: Step) -> Parsed {
        self.formula.steps.push(step);
        if self.formula.steps.len() > MAX_STEPS {
            Err(FormulaError::TooLarge)
        } else {
            Ok(())
        }
    }

    fn eat(&mut self, signs: &[char]) -> Option<char> {
        self.rest = self.rest.trim_start();
        let sign = self.rest.chars().next().filter(|c| signs.contains(c))?;
        self.rest = &self.rest[1..];
        Some(sign)
    }

    fn expect(&mut self, sign: char) -> Parsed {
        self.eat(&[sign]).map(drop).ok_or_else(|| self.syntax())
    }

    fn syntax(&self) -> FormulaError {
        FormulaError::Syntax(self.rest.trim().chars().take(24).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn compile(text: &str) -> Result<Formula, FormulaError> {
        Formula::compile(text, &|name| match name {
            "A" => Some(Operand::Input(Input::Event(1))),
            "twice" => Some(Operand::Text("A + A")),
            "itself" => Some(Operand::Text("itself")),
            _ => None,
        })
    }

    #[test]
    fn arithmetic() {
        let value = |text| compile(text).unwrap().evaluate(&[4.0]);
        assert_eq!(value("10 - A - 1"), Some(5.0));
        assert_eq!(value("1e3 / A / 2 + -A * 2"), Some(117.0));
        assert_eq!(value("16 / twice"), Some(2.0));
        assert_eq!(value("max(A, d_ratio(A, 0.5))"), Some(8.0));
        assert_eq!(
            value("1 / (1 / (A - 4))"),
            None,
            "a division by zero must not cancel out"
        );
    }

    #[test]
    fn bad_formulas() {
        assert_eq!(compile("B").unwrap_err(), FormulaError::Unknown("B".into()));
        assert_eq!(
            compile("A if 1 else 2").unwrap_err(),
            FormulaError::Syntax("if 1 else 2".into())
        );
        assert_eq!(compile("itself").unwrap_err(), FormulaError::TooLarge);
        assert_eq!(
            compile(&"(".repeat(100_000)).unwrap_err(),
            FormulaError::TooLarge
        );
    }
}
