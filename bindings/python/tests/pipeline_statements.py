"""Writes random statements about one frame: one method for each family of operations."""

import pandas as pd
from pipeline_expressions import NUMBERS, ORDERED, ROUNDED, Expressions, Unsuited, kind_of

MOST_ROWS = 300_000
OF_NUMBERS = "sum sum sum mean mean var std".split()
OF_ANY_TYPE = "min max count size first last nunique".split()


class Statements(Expressions):
    """Later statements work on the frames named `t`, and may read the series named `s`.

    What is named `r` is only returned.
    """

    def __init__(self, random, name, variables, number):
        super().__init__(random, name, variables)
        self.serial = number
        self.table, self.series, self.result = (f"{letter}{number}" for letter in "tsr")

    def step(self):
        """A statement that leaves a frame to go on with."""
        return self.one_of(
            *[self.assignment] * 5,
            *[self.filter] * 4,
            *[self.merge, self.order, self.missing, self.named_aggregates, self.in_groups] * 2,
            *[self.selection, self.write, self.duplicates, self.concat, self.across],
            *[self.kept_series, self.aligned, self.group_table],
        )

    def summary(self):
        expression = self.one_of(
            *[self.reduction, self.aggregates] * 3,
            *[self.frame_reduction, self.counts, self.pivot, self.array, self.series_order],
        )
        return f"{self.result} = {expression}"

    def mistake(self):
        """A statement that pandas is likely to refuse, for its types or only for its values."""
        expression = self.one_of(
            lambda: f"{self.name}['absent']",
            lambda: f"{self.name}.groupby('absent').size()",
            lambda: f"{self.column('float')}.clip(-99, 99).astype('int64')",
            lambda: f"{self.column('text')}.astype('float64')",
            lambda: f"{self.column('text')} {self.pick('+', '<')} {self.column(*NUMBERS)}",
            lambda: f"{self.column('text', 'category')}.mean()",
            lambda: f"{self.column('category')}.fillna('absent')",
            lambda: f"{self.column('integer')} + 2**70",
            lambda: f"{self.column(*NUMBERS)}.str.len()",
            lambda: f"{self.name}.merge(more, left_on={self.label('text')!r}, right_on='absent')",
        )
        return f"{self.result} = {expression}"

    def new_label(self, is_rounded=False):
        return f"{ROUNDED if is_rounded else 'n'}{self.serial}"

    def store(self, label, expression):
        return self.pick(
            f"{self.name}[{label!r}] = {expression}",
            f"{self.table} = {self.name}.assign({label}={expression})",
        )

    def assignment(self):
        new = self.new_label()

        def chained():
            first = self.number(1).replace(self.name, "d")
            return f"{self.name}.assign({new}=lambda d: {first}, m{new}=lambda d: d[{new!r}] * 2)"

        def chosen():
            choices = self.pick("1, 0", "'yes', 'no'", f"{self.number(0)}, {self.number(0)}")
            return f"np.where({self.condition()}, {choices})"

        return self.one_of(
            *[lambda: self.store(new, self.any())] * 5,
            *[lambda: self.store(self.new_label(True), self.rounded())] * 2,
            lambda: self.store(self.label(), self.any()),
            lambda: self.store(new, self.pick("0", "1.5", "True", "'all'")),
            lambda: self.store(new, chosen()),
            lambda: f"{self.table} = {chained()}",
        )

    def write(self):
        label, number = self.label(), self.label(*NUMBERS)
        rows, member = f"{self.name}.loc[{self.condition()}", self.member(self.read(label))
        return self.one_of(
            *[lambda: f"{rows}, {label!r}] = {member}"] * 2,
            lambda: f"{rows}, {number!r}] = {self.pick('np.nan', self.read(number) + ' * 2')}",
            lambda: f"{rows}, {self.new_label()!r}] = 1",
            lambda: f"{self.name}[{number!r}] {self.pick('+=', '-=', '*=')} {self.number(0)}",
            lambda: f"del {self.name}[{label!r}]",
            lambda: f"{self.name}.dropna(subset=[{label!r}], inplace=True)",
        )

    def filter(self):
        rows = self.one_of(
            *[lambda: f"[{self.condition()}]"] * 4,
            lambda: f".loc[{self.condition()}]",
            lambda: f".loc[{self.condition()}, {self.labels(9)}]",
            lambda: f".query({self.query()!r})",
        )
        return f"{self.table} = {self.name}{rows}"

    def selection(self):
        columns = self.pick(
            f"[{self.labels(9)}]",
            f".loc[:, {self.labels(9)}]",
            f".drop(columns={self.labels(2)})",
            f".drop({self.label()!r}, axis=1)",
            f".rename(columns={{{self.label()!r}: {self.new_label()!r}}})",
            f".astype({{{self.label(*NUMBERS)!r}: 'float64'}})",
            ".copy()",
        )
        return f"{self.table} = {self.name}{columns}"

    def missing(self):
        fills = ", ".join(f"{c!r}: {self.member(self.read(c))}" for c in self.labels(3))
        call = self.pick(
            *[f".dropna(subset={self.labels(2)}{self.options(how=['all'])})"] * 2,
            f".dropna({self.pick('', '', 'thresh=6', 'ignore_index=True')})",
            f".fillna({{{fills}}})",
            f"[{self.labels(4, *NUMBERS)}].fillna(0)",
        )
        return f"{self.table} = {self.name}{call}"

    def order(self):
        keys = self.labels(3)
        directions = [False, [self.pick(True, False) for _ in keys]]
        options = self.options(
            ascending=directions, kind=["stable"], na_position=["first"], ignore_index=[True]
        )
        by = keys[0] if len(keys) == 1 else keys
        extreme = f"{self.pick('nlargest', 'nlargest', 'nsmallest')}({self.pick(1, 5, 20)}"
        call = self.one_of(
            *[lambda: f"sort_values({by!r}{options})"] * 3,
            lambda: f"sort_values({by!r}{options}).head({self.pick(3, 10)})",
            lambda: f"{extreme}, {self.labels(2, *NUMBERS)}{self.options(keep=['last', 'all'])})",
            lambda: f"head({self.pick('', 0, 20, 1000, -2)})",
            lambda: f"reset_index({self.pick('', 'drop=True')})",
        )
        return f"{self.table} = {self.name}.{call}"

    def duplicates(self):
        options = self.only_options(keep=["last", False], ignore_index=[True])
        call = self.pick(
            f".drop_duplicates({self.labels(2)}, {options})",
            f"[{self.labels(3)}].drop_duplicates({options})",
        )
        return f"{self.table} = {self.name}{call.replace(', )', ')')}"

    def frames(self):
        items = self.variables.items()
        return [n for n, v in items if isinstance(v, pd.DataFrame) and not n.startswith("r")]

    def merge(self):
        right = self.pick(*["other"] * 6, *self.frames())
        frame = self.variables[right]
        shared = [label for label in self.exact if label in frame]
        keys = list(dict.fromkeys(self.pick(*shared) for _ in range(self.pick(1, 1, 1, 2, 3))))
        most_matches = frame.groupby(keys, dropna=False).size().max()
        if len(self.frame) * most_matches > MOST_ROWS:
            raise Unsuited
        on = f"on={keys[0] if len(keys) == 1 else keys!r}"
        if self.random.random() < 0.15:
            right = f"{right}.rename(columns={{{keys[0]!r}: {self.new_label()!r}}})"
            on = f"left_on={keys}, right_on={[self.new_label(), *keys[1:]]}"
        how = self.pick("", ", how='inner'", ", how='left'", ", how='left'")
        rest = f"{right}, {on}{how}{self.options(suffixes=[('', '_r'), ('_l', '_r')])})"
        call = self.pick(*[f"{self.name}.merge("] * 3, f"pd.merge({self.name}, ")
        return f"{self.table} = {call}{rest}"

    def concat(self):
        alike = [name for name in self.frames() if list(self.variables[name]) == list(self.frame)]
        second = self.pick(*alike, "more", f"{self.name}[{self.condition(0)}]")
        beside = f"{self.number(1)}.rename({self.new_label()!r})"
        stacked = f"[{self.name}, {second}]{self.pick('', ', ignore_index=True')}"
        call = self.pick(*[stacked] * 4, f"[{self.name}, {beside}], axis=1")
        return f"{self.table} = pd.concat({call})"

    def kept_series(self):
        return f"{self.series} = {self.one_of(self.number, self.condition, self.column)}"

    def aligned(self):
        """Uses a series from before, whose rows may be other ones than the frame's."""
        name = self.pick(*(name for name in self.variables if name.startswith("s")))
        series = self.variables[name]
        if kind_of(series) == "boolean":
            return f"{self.table} = {self.name}[{name}]"
        if kind_of(series) in NUMBERS and series.index.is_unique and self.random.random() < 0.5:
            return f"{self.result} = {name} + {self.number(0)}"
        return self.store(self.new_label(), name)

    def are_rounded(self, functions, labels):
        return any([self.is_rounded(f, self.frame[label]) for f in functions for label in labels])

    def across(self):
        labels = self.labels(4, *NUMBERS)
        function = self.pick(*"sum sum mean min max count std var median".split())
        # Columns of several types are added as floats, so even a sum of integers may round.
        is_rounded = self.are_rounded([function.replace("sum", "mean")], labels)
        skipna = "" if function == "count" else self.options(skipna=[False])
        expression = self.pick(
            *[f"{self.name}[{labels}].{function}(axis=1{skipna})"] * 5,
            f"{self.name}[{self.labels(4)}].isna().{self.pick('any', 'all', 'sum')}(axis=1)",
        )
        return self.store(self.new_label(is_rounded), expression)

    def grouped(self, **choices):
        keys = self.labels(self.pick(1, 1, 2, 3))
        self.exact = [label for label in self.exact if label not in keys]
        options = self.options(sort=[False], dropna=[False], **choices)
        return f"{self.name}.groupby({keys[0] if len(keys) == 1 else keys!r}{options}"

    def aggregate(self):
        """A column's label, and a function that suits it."""
        if self.random.random() < 0.6:
            return self.label(*NUMBERS, *NUMBERS, "boolean"), self.pick(*OF_NUMBERS)
        return self.label(*NUMBERS, *ORDERED, "category", "boolean"), self.pick(*OF_ANY_TYPE)

    def named_aggregates(self):
        groups, named = self.grouped(), []
        for letter in "abcd"[: self.random.randint(1, 4)]:
            label, function = self.aggregate()
            name = self.new_label(self.are_rounded([function], [label])) + letter
            named.append(f"{name}={label, function}")
        call = f"agg({', '.join(named)})"
        rest = self.pick(f").{call}", f").{call}.reset_index()", f", as_index=False).{call}")
        return f"{self.table} = {groups}{rest}"

    def group_table(self):
        groups, (label, function) = self.grouped(), self.aggregate()
        name = self.new_label(self.are_rounded([function], [label]))
        return f"{self.table} = {groups})[{label!r}].{function}().reset_index(name={name!r})"

    def in_groups(self):
        groups, (label, function) = self.grouped(), self.aggregate()
        call = f"transform({function!r})"
        if self.random.random() < 0.25:
            label, function, call = self.label(*NUMBERS), "cumsum", "cumsum()"
        elif self.random.random() < 0.25:
            function, call = "shift", f"shift({self.pick('', 2, -1)})"
        new = self.new_label(self.are_rounded([function], [label]))
        return self.store(new, f"{groups})[{label!r}].{call}")

    def aggregates(self):
        groups = self.grouped(as_index=[False]) + ")"
        pairs = dict(self.aggregate() for _ in range(3))
        label, function = next(iter(pairs.items()))
        numbers = self.labels(3, *NUMBERS)
        functions = self.random.sample(sorted({*OF_NUMBERS, *OF_ANY_TYPE}), 3)
        for each in pairs:
            self.are_rounded([pairs[each]], [each])
        self.are_rounded(functions, numbers)
        return groups + self.pick(
            *[f"[{label!r}].{function}()"] * 3,
            f"[{numbers}].{functions[0]}()",
            f"[{numbers[0]!r}].agg({functions})",
            f"[{numbers}].agg({functions[:2]})",
            f".agg({pairs})",
            f".agg({pairs | {numbers[0]: functions}})",
            ".size()",
        )

    def pivot(self):
        index = self.labels(2)
        self.exact = [label for label in self.exact if label not in index]
        columns = self.label()
        self.exact.remove(columns)
        if self.frame[columns].nunique() > 50:
            raise Unsuited
        label, function = self.aggregate()
        self.are_rounded([function], [label])
        axes = f"index={index}" + self.pick(*[f", columns={columns!r}"] * 3, "")
        options = f"aggfunc={function!r}{self.options(fill_value=[0])}"
        return f"{self.name}.pivot_table(values={label!r}, {axes}, {options})"

    def reduction(self):
        x = self.number(1)
        function = self.pick(*OF_NUMBERS, "min", "max", "median", "quantile")
        self.is_rounded(function, self.evaluate(x))
        extra = {"sum": {"min_count": [1]}, "var": {"ddof": [0]}, "std": {"ddof": [0]}}
        options = self.only_options(skipna=[False], **extra.get(function, {}))
        if function == "quantile":
            return f"{x}.quantile({self.pick(0.5, 0.9, 0, [0.25, 0.5, 0.75])})"
        return self.one_of(
            *[lambda: f"{x}.{function}({options})"] * 3,
            lambda: f"{x}[{self.condition()}].{function}()",
            lambda: f"np.{function}({x}.dropna(){self.pick('', '.to_numpy()')})",
            lambda: f"{self.column()}.{self.pick('min', 'max', 'count', 'nunique')}()",
            lambda: f"{self.condition()}.{self.pick('sum', 'any', 'all')}()",
            lambda: self.pick(f"len({self.name})", f"{self.name}.shape"),
        )

    def frame_reduction(self):
        labels = self.labels(4, *NUMBERS)
        function = self.pick(*OF_NUMBERS, "min", "max", "count", "median", "quantile")
        self.are_rounded([function], labels)
        return self.pick(*[f"{self.name}[{labels}].{function}()"] * 4, f"{self.name}.isna().sum()")

    def counts(self):
        x = self.one_of(self.column, self.column, self.text, self.binned)
        options = self.only_options(
            normalize=[True], sort=[False], ascending=[True], dropna=[False]
        )
        return self.pick(
            *[f"{x}.value_counts({options})"] * 3,
            f"{self.name}[{self.labels(2)}].value_counts({options})",
            f"{x}.unique()",
            f"{x}.drop_duplicates()",
        )

    def array(self):
        return self.one_of(
            lambda: f"{self.number()}.to_numpy()",
            lambda: f"{self.number()}.to_numpy(dtype='float64', na_value=np.nan)",
            lambda: f"{self.name}[{self.labels(3, *NUMBERS)}].to_numpy()",
            self.rounded,
        )

    def series_order(self):
        return self.one_of(
            lambda: f"{self.number(1)}.nlargest({self.pick(3, 10)})",
            lambda: f"{self.column()}.sort_values({self.only_options(ascending=[False])})",
            lambda: f"{self.name}.loc[{self.condition()}, {self.label()!r}].head(10)",
            lambda: f"{self.any()}.dropna().reset_index(drop=True)",
        )
