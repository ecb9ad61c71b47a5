"""`weld.splittable` on frames, lists, images and users' types, and ready-made annotations."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from PIL import Image, ImageChops, ImageFilter, ImageOps
from scipy import special
from test_split import numbers, stages

import weld
from weld import split
from weld._split import images, ready

ROWS = 120_000


def orders(rows=ROWS):
    rng = np.random.default_rng(0)
    names = np.array(["ann lee", "Bob", " émile zola ", "o'neil-2", "", None])
    return pd.DataFrame(
        {
            "shop": rng.integers(-50, 900, rows),
            "price": rng.integers(1, 400, rows) / 4,
            "name": pd.array(names[rng.integers(0, 6, rows)], dtype="str"),
        }
    )


def assert_same(got, want):
    assert type(got) is type(want)
    if isinstance(want, pd.DataFrame):
        pd.testing.assert_frame_equal(got, want)
    elif isinstance(want, pd.Series):
        pd.testing.assert_series_equal(got, want)
    elif isinstance(want, Image.Image):
        assert (got.mode, got.size, got.info) == (want.mode, want.size, want.info)
        assert got.tobytes() == want.tobytes()
    else:
        assert_array_equal(got, want, strict=True)


def on_lazy(function):
    return lambda *args: weld.evaluate(function(*map(weld.lazy, args)))


@pytest.fixture(params=[weld.fuse, on_lazy], ids=["fused", "lazy"])
def deferring(request):
    return request.param


taxed = weld.splittable(lambda df, rate: df.assign(gross=df.price * (1 + rate)))
costly = weld.splittable(lambda df: df[df.gross > 50], gives=split.unknown_length())
gross = weld.splittable(lambda df: df.gross.to_numpy())
by_shop = split.by_key("shop")
medians = weld.splittable(lambda df: df.groupby("shop").price.median(), takes=by_shop)
ranked = weld.splittable(
    lambda df: df.assign(rank=df.groupby("shop").price.rank()), takes=by_shop, gives=by_shop
)
joined = weld.splittable(lambda a, b: a.merge(b, on="shop", sort=True), takes=[by_shop, by_shop])
rolling = weld.splittable(lambda s: s.rolling(4).max(), halo=3)
by_column = weld.splittable(lambda df: df.cumsum(), takes=split.columns)

FRAMES = {
    "rows": lambda df: costly(taxed(df, 0.25)),
    "into an array": lambda df: (gross(costly(taxed(df, 0.25))) * 2).sum(),
    "between compiled steps": lambda df: taxed(df[df.shop > 5], 0.5).groupby("shop").gross.sum(),
    "a length": lambda df: len(costly(taxed(df, 0.25))),
    "an attribute": lambda df: taxed(df, 0.25).dtypes,
    "an operator": lambda df: rolling(df.price) + df.price,
    "columns": lambda df: by_column(df[["shop", "price"]]),
    "a grouping": lambda df: medians(ranked(df)),
    "a transform": lambda df: ranked(df),
    "a join": lambda df: joined(df, df.iloc[:300].astype({"shop": "f4"})),
}


@pytest.mark.parametrize("form", FRAMES)
def test_frames_agree_with_the_plain_calls(deferring, form):
    assert_same(deferring(FRAMES[form])(orders()), FRAMES[form](orders()))


@pytest.mark.parametrize(
    ("form", "wanted"),
    [
        ("into an array", "<lambda>, <lambda>, <lambda>, compiled"),
        ("a grouping", "<lambda>, <lambda>"),
    ],
)
def test_frames_pass_in_pieces(form, wanted):
    assert stages(weld.fuse(FRAMES[form]).explain(orders())) == [wanted]


@pytest.mark.parametrize("key", ["name", ("name", "shop")])
def test_keys_of_any_type_share_a_piece(key):
    keys = [key] if isinstance(key, str) else list(key)
    sizes = weld.splittable(
        lambda df: df.groupby(keys, dropna=False).size(), takes=split.by_key(*keys)
    )
    for df in (orders(), orders().astype({"name": "category"}), orders().set_index("name")):
        assert_same(weld.evaluate(sizes(weld.frame(df))), sizes(df))


KEYED = {
    "a transform of repeated labels": lambda df: df.groupby("shop").price.cumsum(),
    "a filter of groups": lambda df: df.groupby("shop").filter(lambda it: len(it) > 12),
    "numbered groups": lambda df: df.groupby("shop", as_index=False).price.max(),
    "sorted rows": lambda df: df.sort_values(["shop", "price"], kind="stable"),
    "finer groups": lambda df: df.groupby(["name", "shop"]).price.max(),
}


@pytest.mark.parametrize("form", KEYED)
def test_rows_by_key_come_in_the_order_of_the_plain_call(form):
    weld.configure(min_elements=0)
    df = orders(12_000).sample(frac=1, random_state=0)
    df.index = df.index // 3 if "repeated" in form else df.index
    annotated = weld.splittable(KEYED[form], takes=by_shop)
    assert_same(weld.evaluate(annotated(weld.frame(df))), KEYED[form](df))


@pytest.mark.parametrize(
    "function",
    [
        lambda df: df.groupby("shop", sort=False).price.sum(),
        lambda df: df.groupby("shop", as_index=False).price.max().query("price > 99"),
        lambda df: df.merge(orders(900).drop_duplicates("shop"), on="shop", how="left"),
        lambda df: df.groupby("shop").price.max().to_numpy(),
    ],
)
def test_an_order_that_cannot_be_restored_is_refused_unless_any_will_do(function):
    with pytest.raises(weld.AnnotationError):
        weld.evaluate(weld.splittable(function, takes=by_shop)(weld.frame(orders())))
    if not isinstance(want := function(orders()), np.ndarray):
        loose = weld.splittable(function, takes=split.by_key("shop", any_order=True))
        assert len(weld.evaluate(loose(weld.frame(orders())))) == len(want)


@pytest.mark.parametrize("function", [lambda s: s.astype("category"), pd.get_dummies])
def test_pieces_of_another_type_or_other_columns_are_an_error(function):
    names = pd.Series(["a", "b"] * 200_000)
    names[300_001] = "rare"
    with pytest.raises(weld.AnnotationError, match="for a sample and for a piece"):
        weld.evaluate(
            weld.splittable(function, takes=split.rows, gives=split.rows)(weld.frame(names))
        )


@pytest.mark.parametrize(
    ("function", "offset", "scale"),
    [
        (pd.Series.cummax, 1.7e9, 1e4),
        (lambda s: s - s.mean(), 0, 1e-10),
        (pd.Series.duplicated, 0, 1),
    ],
)
def test_the_checker_is_as_strict_on_a_series(function, offset, scale):
    with pytest.raises(weld.AnnotationError):
        weld.splittable(function)(weld.frame(pd.Series(offset + scale * numbers())))


def test_a_write_after_the_call_does_not_reach_it(deferring):
    def later(df):
        first = taxed(df, 1.0)
        df["price"] = 0.0
        first["shop"] = 1
        return first

    assert_same(deferring(later)(orders()), later(orders()))


def test_a_write_to_a_frame_is_declared_or_refused(deferring):
    def add(df):
        df["double"] = df.price * 2
        return df

    with pytest.raises(weld.AnnotationError, match="writes to argument 1"):
        deferring(lambda df: weld.splittable(add)(df))(orders())

    def declared(df):
        weld.splittable(add, changes="df")(df)
        return df

    assert_same(deferring(declared)(orders()), add(orders()))


def test_rows_that_pandas_would_align_are_not_split(deferring):
    add = weld.splittable(lambda a, b: a + b)
    price = orders().price
    assert_same(deferring(lambda a, b: add(a, b))(price, price[::-1]), price * 2)


@pytest.mark.parametrize(
    "function",
    [
        lambda df: df.assign(share=df.price / df.price.sum()),
        lambda df: df.reset_index(drop=True),
        lambda df: df.price.shift(),
        lambda df: df.groupby("name").price.transform("size"),
    ],
)
def test_the_default_is_checked_on_frames(deferring, function):
    wrong = weld.splittable(function)
    with pytest.raises(weld.AnnotationError, match="not the same in pieces as whole"):
        deferring(lambda df: wrong(df))(orders())


def test_documents(deferring):
    words = weld.splittable(lambda texts: [it.split() for it in texts], takes=split.documents)
    count = weld.splittable(
        lambda documents: Counter(word for it in documents for word in it),
        takes=split.documents,
        gives=split.reduction(),
    )
    texts = [f"{it % 7} and {it % 11}" for it in range(30_000)]
    assert deferring(lambda texts: count(words(texts)))(texts) == count(words(texts))
    assert "stage 1 of 1" in weld.explain(count(words(weld.lazy(texts))))


class Lines(split.SplitType):
    def length(self, value):
        return value.count("\n")

    def split(self, value, start, stop):
        return "".join(value.splitlines(keepends=True)[start:stop])

    def merge(self, pieces):
        return "".join(pieces)


def test_a_split_type_of_the_users(deferring):
    upper = weld.splittable(str.upper, takes=Lines())
    widths = weld.splittable(lambda it: np.array(list(map(len, it.splitlines()))), takes=Lines())
    text = "".join(f"line {it}\n" for it in range(20_000))
    assert deferring(lambda text: upper(text))(text) == text.upper()
    assert_same(deferring(lambda text: widths(upper(text)) + 1)(text), widths(text) + 1)
    with pytest.raises(weld.AnnotationError, match="not the same in pieces"):
        weld.splittable(str.capitalize, takes=Lines()).check(text)


UFUNCS = {
    "one argument": lambda x: special.gamma(x * 3 + 1),
    "a scalar": lambda x: special.jv(2, x),
    "broadcasting": lambda x: special.beta(x.reshape(-1, 100) + 1, x[:100] + 1),
    "several results": lambda x: special.fresnel(x)[1],
    "an output": lambda x: special.i0(x, out=x + 1),
    "another type": lambda x: special.logit(x.astype("f4")),
    "a complex result": lambda x: special.hankel1(1, x + 1),
    "Fortran's order": lambda x: special.j0(x.reshape(100, -1).T),
    "a selection": lambda x: special.j0(x[x > 0.5]),
    "NumPy's": lambda x: np.nextafter(x, 2),
}


@pytest.mark.usefixtures("compile_everything")
@pytest.mark.parametrize("form", UFUNCS)
def test_ufuncs_that_are_not_compiled(deferring, form):
    got, want = deferring(UFUNCS[form])(numbers(20_000)), UFUNCS[form](numbers(20_000))
    assert_same(got, want)
    assert got.flags.f_contiguous == want.flags.f_contiguous


def test_a_ufunc_is_a_step_and_no_fallback():
    before = weld.stats()["fallbacks"]
    report = weld.fuse(lambda x: special.gammaln(x + 1).sum()).explain(numbers())
    assert stages(report) == ["compiled, gammaln, compiled"]
    assert "gammaln(" in weld.explain(special.gammaln(weld.array(numbers())))
    assert weld.stats()["fallbacks"] == before


def test_a_ufunc_takes_a_series(deferring):
    assert_same(
        deferring(lambda s: special.gamma(s))(orders().price), special.gamma(orders().price)
    )


def test_scipys_errstate_is_heeded():
    with special.errstate(singular="raise"), pytest.raises(special.SpecialFunctionError):
        weld.fuse(lambda x: special.gammaln(x))(np.arange(3_000_000.0)[::-1].copy())
    own = weld.splittable(lambda x: special.gammaln(x))
    with special.errstate(singular="raise"), pytest.raises(special.SpecialFunctionError):
        own(weld.array(np.arange(3_000_000.0)[::-1]))


def test_a_ufunc_of_pythons_is_called_once_for_each_element():
    seen = []
    note = np.frompyfunc(seen.append, 1, 1)
    weld.fuse(lambda x: note(x))(np.arange(50_000))
    assert seen == list(range(50_000))


TEXT_ARGUMENTS = {
    (): """capitalize casefold isalnum isalpha isascii isdecimal isdigit islower isnumeric isspace
        istitle isupper len lower lstrip rstrip strip swapcase title upper""",
    (1,): "__getitem__ get repeat slice slice_replace",
    (9,): "center ljust pad rjust wrap zfill",
    ("([a-o])",): "count extract fullmatch match",
    ("n",): "contains endswith find removeprefix removesuffix rfind startswith",
    ("n", "m"): "replace",
    ("NFD",): "normalize",
}


def test_each_text_method_passes_the_checker():
    calls = {name: args for args, names in TEXT_ARGUMENTS.items() for name in names.split()}
    calls["translate"] = ({ord("n"): "m"},)
    assert calls.keys() == ready._TEXT_METHODS
    names = orders(300).name.sort_values()
    for name, args in calls.items():
        for dtype in ("str", "string[pyarrow]"):
            ready.text_method(name).check(names.astype(dtype), *args)


def tidy(df):
    return df.name.str.title().str.replace(r"\W+", "_", regex=True).str.lower().str.zfill(9)


TEXT = {
    "a chain": tidy,
    "a filter": lambda df: df[df.name.str.contains("^[a-e]", na=False)],
    "an assignment": lambda df: df.assign(words=df.name.str.count(" ")),
    "lists": lambda df: df.name.str.split().str.len(),
    "columns that depend on the data": lambda df: df.name.str.title().str.split(expand=True),
}


@pytest.mark.parametrize("form", TEXT)
def test_text_methods(deferring, form):
    assert_same(deferring(TEXT[form])(orders()), TEXT[form](orders()))


@pytest.mark.parametrize(
    "pattern", [r"\ba", r"^\w", r"\d*", r"a$", r"\d|", r"\w+", r"\d\w*", r"(?i)\bA"]
)
@pytest.mark.parametrize("last", ["é", "a\n"])
def test_a_pattern_means_the_same_as_in_the_whole_column(deferring, pattern, last):
    def searched(s):
        return s.str.count(pattern), s.str.replace(pattern, "-", regex=True)

    texts = pd.Series(["aaa", "", "a1a"] * 5000 + [last])
    assert_same(deferring(searched)(texts), searched(texts))


def test_text_methods_are_one_stage():
    assert stages(weld.fuse(tidy).explain(orders())) == [
        "str.title, str.replace, str.lower, str.zfill"
    ]
    assert "stage 1 of 1" in weld.explain(tidy(weld.frame(orders())))


def picture(mode="RGB", size=(60, 90), seed=0):
    pixels = np.random.default_rng(seed).integers(0, 256, (*size[::-1], 4), np.uint8)
    return Image.fromarray(pixels).convert(mode)


FILTERS = [
    *(
        it
        for it in vars(ImageFilter).values()
        if isinstance(it, type) and hasattr(it, "filterargs")
    ),
    *(ImageFilter.GaussianBlur(radius) for radius in (0, 0.4, 1, 2.7, 6, (1, 3))),
    *(ImageFilter.BoxBlur(radius) for radius in (1, 2.5, (0, 4))),
    *(kind(5) for kind in (ImageFilter.MedianFilter, ImageFilter.MinFilter, ImageFilter.MaxFilter)),
    ImageFilter.RankFilter(3, 2),
    ImageFilter.ModeFilter(4),
    ImageFilter.UnsharpMask(3),
    ImageFilter.Kernel((5, 5), range(25)),
    ImageFilter.Color3DLUT.generate(5, lambda r, g, b: (g, b * b, r)),
]


def test_each_annotation_for_pillow_passes_the_checker():
    a, b, gray, clear = picture(), picture(seed=1), picture("L"), picture("RGBA")
    for kernel in FILTERS:
        weld.splittable(Image.Image.filter).check(a, kernel)
    arguments = {
        "Image.convert": (a, "HSV"),
        "Image.getchannel": (a, "G"),
        "Image.point": (a, lambda it: it // 2),
        "alpha_composite": (clear, picture("RGBA", seed=1)),
        "blend": (a, b, 0.3),
        "composite": (a, b, gray),
        "eval": (a, abs),
        "colorize": (gray, "navy", "gold"),
        "posterize": (a, 3),
        **dict.fromkeys(["grayscale", "invert", "mirror", "solarize"], (a,)),
    }
    for module in (Image, ImageOps, ImageChops):
        for name in images._POINT_OPERATIONS[module.__name__].split():
            owner = Image.Image if "." in name else module
            function = getattr(owner, name.rpartition(".")[2])
            weld.splittable(function).check(*arguments.get(name, (a, b)))


def retouch(image):
    soft = image.filter(ImageFilter.GaussianBlur(2))
    mixed = ImageChops.screen(soft.filter(ImageFilter.SHARPEN), image).point(lambda it: it * 0.8)
    return ImageOps.invert(mixed.convert("L"))


def test_unchanged_pillow_code_is_one_stage():
    image = picture(size=(700, 2000))
    image.info["dpi"] = (300, 300)
    assert stages(weld.fuse(retouch).explain(image)) == [
        "filter, filter, screen, point, convert, invert"
    ]
    assert_same(weld.fuse(retouch)(image), retouch(image))


def changed_between(image):
    first = image.filter(ImageFilter.SMOOTH)
    image.paste("red", (0, 0, 500, 500))
    first.info["note"] = first.size
    return ImageChops.difference(first, image).rotate(90)


@pytest.mark.parametrize(
    "function",
    [
        changed_between,
        lambda image: image.filter(ImageFilter.SMOOTH).convert("P"),
        lambda image: image.convert("1").convert("L"),
        lambda image: np.asarray(ImageOps.invert(image)) + 1,
        lambda image: ImageOps.autocontrast(image.point(lambda it: it // 3)),
        lambda image: ImageChops.add(ImageOps.invert(image), image.crop((0, 0, 90, 90))),
    ],
)
def test_what_needs_the_whole_image_gets_it(function):
    assert_same(weld.fuse(function)(picture(size=(700, 2000))), function(picture(size=(700, 2000))))


def test_an_image_from_a_file_is_loaded_once(tmp_path):
    picture(size=(700, 2000)).save(tmp_path / "a.png")
    with Image.open(tmp_path / "a.png") as first, Image.open(tmp_path / "a.png") as second:
        assert_same(weld.fuse(retouch)(first), retouch(second))
