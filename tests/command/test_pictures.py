"""The pixels that the command reads from other libraries' image files, against Pillow's."""

import functools
import io
import struct
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pillow_heif
import pytest
from PIL import Image, ImageOps, ImageSequence
from running import ffmpeg, framejet

tifffile = pytest.importorskip("tifffile")  # It needs Python 3.11.
imagecodecs = pytest.importorskip("imagecodecs")
pillow_heif.register_heif_opener()


def scene(shift=0, width=77, height=51):
    """A smooth picture, which lossy coding changes little, with no rotation or mirror symmetry."""
    y, x = np.mgrid[:height, :width]
    waves = 127.5 + 127.5 * np.sin((x + 2 * y + 17 * shift) / 13)
    return np.dstack([255 * x / (width - 1), 255 * y / (height - 1), waves]).round().astype("u1")


RGB = scene()
GREY = RGB[..., 2].copy()
FRAMES = [scene(shift) for shift in range(3)]
PATCHED = [np.where(np.abs(GREY - 50.0 * step)[..., None] < 9, 0, RGB) for step in range(4)]
THERMAL = 7000 + 3 * GREY.astype("u2")


def as_rgb(pixels):
    return np.dstack([pixels] * 3) if pixels.ndim == 2 else pixels


def with_alpha(pixels):
    return np.dstack([pixels, np.maximum(pixels[..., 0], 1)])


def pillow_reads(path):
    with Image.open(path) as image:
        pages = ImageSequence.Iterator(image)
        return [np.asarray(ImageOps.exif_transpose(page).convert("RGB")) for page in pages]


def orientation(value):
    exif = Image.Exif()
    exif[0x112] = value
    return exif.tobytes()


def upright(pixels, value):
    image = Image.fromarray(pixels)
    image.getexif()[0x112] = value
    return np.asarray(ImageOps.exif_transpose(image))


def encoded(pixels, kind="JPEG", **options):
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, kind, **options)
    return file.getvalue()


# Each case writes a file and returns its expected pages, or None to take them from Pillow.


def pillow(mode="RGB", pages=(RGB,), shows=None, **options):
    def write(path):
        images = [Image.fromarray(with_alpha(page) if "A" in mode else page) for page in pages]
        first, *others = [image.convert(mode) for image in images]
        first.save(
            path, **options, **({"save_all": True, "append_images": others} if others else {})
        )
        return shows

    return write


def tiff(samples, shows=None, **options):
    def write(path):
        colors = {"photometric": "rgb" if samples.ndim == 3 else "minisblack"}
        tifffile.imwrite(path, samples, **(colors | options))
        return None if shows is None else [shows]

    return write


def content(data, *shows):
    def write(path):
        path.write_bytes(data)
        return list(shows) or None

    return write


def deep_heic(value):
    def write(path):
        samples = (with_alpha(RGB).astype("u2") * 257).tobytes()
        image = pillow_heif.from_bytes("RGBA;16", RGB.shape[1::-1], samples)
        image.save(path, quality=95, exif=orientation(value))
        return [upright(RGB, value)]

    return write


def heic_as_from_ios_18(path):
    """A HEIC whose thumbnail, auxiliary image and EXIF refer to an item that libheif ignores."""
    pillow("RGBA", quality=95, thumbnails=[32], exif=orientation(1))(path)
    data = bytearray(path.read_bytes())
    (exif_item,) = struct.unpack_from(">H", data, data.index(b"cdsc") + 4)
    for reference in (b"thmb", b"auxl", b"cdsc"):
        struct.pack_into(">H", data, data.index(reference) + 8, exif_item)
    path.write_bytes(data)
    return [RGB]


def turned_avif_animation(path):
    """A rotated animated AVIF. Pillow crashes on writing one, so the rotation is patched in."""
    pillow(pages=FRAMES, quality=95)(path)
    path.write_bytes(path.read_bytes().replace(b"pixi\0", b"irot\3", 1))
    return [upright(page, 6) for page in FRAMES]


def tiff_with_reduced_images(path):
    with tifffile.TiffWriter(path) as file:
        file.write(RGB[::8, ::8], subfiletype=1)
        file.write(RGB, tile=(32, 32), subifds=1)
        file.write(RGB[::2, ::2], subfiletype=1)
        file.write(RGB[::4, ::4], subfiletype=1)
        file.write(GREY > 99, subfiletype=4, photometric="mask")
        file.write(GREY[::2, ::2])
    return [RGB, GREY[::2, ::2]]


def tiff_below_its_thumbnail(path):
    with tifffile.TiffWriter(path) as file:
        file.write(RGB[::8, ::8], subfiletype=1, subifds=1)
        file.write(RGB)
    return [RGB]


def mpo_with(second, kind=0, **options):
    """An MPO file with a second picture, which must not count as a page."""

    def write(path):
        extra = Image.fromarray(second)
        extra.encoderinfo = options
        Image.fromarray(RGB).save(path, "MPO", save_all=True, append_images=[extra], quality=95)
        data = bytearray(path.read_bytes())
        entry = data.index(struct.pack("<I", 0x030000), data.index(b"MPF\0") + 50) + 16
        data[entry : entry + 4] = struct.pack("<I", kind)
        path.write_bytes(data)
        return [RGB]

    return write


def with_dead_pixels():
    samples, shows = np.tile(THERMAL, (3, 3)), np.tile(GREY, (3, 3))
    samples[0, :2], shows[0, :2] = (0, 65535), (0, 255)
    return content(encoded(samples, "PNG"), shows)


def with_hole(value, dtype, **options):
    samples, shows = THERMAL.astype(dtype), GREY.copy()
    samples[:9, :30], shows[:9, :30] = value, 0
    return tiff(samples, shows, **options)


PLANES = np.moveaxis(RGB, 2, 0)
AS_PLANES = {"planarconfig": "separate"}
DEEP = RGB.astype("u2") * 257
JPEG = encoded(RGB, quality=95)
PROGRESSIVE = encoded(RGB, quality=95, progressive=True)
RESTARTS = encoded(RGB, quality=95, restart_marker_blocks=2)
PALETTE = np.stack([np.arange(256), 255 - np.arange(256), np.arange(256) // 2]).astype("u2")
GAIN_MAP = b'<rdf:Description xmlns:hdrgm="http://ns.adobe.com/hdr-gain-map/1.0/"/>'
TURNS = range(1, 9)

EXACT = {
    "tiled.tif": tiff(RGB, tile=(32, 32), compression="lzw"),
    "one_large_tile.tif": tiff(RGB, tile=(256, 256), compression="zlib", predictor=True),
    "strips.tif": tiff(RGB, rowsperstrip=7, compression="packbits"),
    "zstd.tif": tiff(RGB, RGB, compression="zstd"),
    "big.tif": tiff(RGB, bigtiff=True),
    "big_motorola.btf": tiff(DEEP, RGB, bigtiff=True, byteorder=">"),
    "planes.tif": tiff(PLANES, RGB, rowsperstrip=9, **AS_PLANES),
    "tiled_planes.tif": tiff(PLANES.astype("u2") * 257, RGB, tile=(16, 32), **AS_PLANES),
    "jpeg_inside.tif": pillow(compression="jpeg"),
    "jpeg_tiles.tif": tiff(RGB, tile=(32, 32), compression="jpeg"),
    "jpeg_grey.tif": pillow("L", compression="jpeg"),
    "fax.tif": pillow("1", compression="group4"),
    "white_is_zero.tif": tiff(255 - GREY, GREY, photometric="miniswhite"),
    "bilevel_tiles.tif": tiff(GREY > 99, tile=(16, 16)),
    "4_bits.tif": tiff(GREY // 17, GREY // 17 * 17, bitspersample=4),
    "12_bits.tif": tiff((GREY / 255 * 4095).astype("u2"), GREY, bitspersample=12),
    "16_bit_palette.tif": tiff(GREY, photometric="palette", colormap=PALETTE * 257),
    "bands.tif": tiff(DEEP, RGB, photometric="minisblack", planarconfig="contig"),
    "16_bit_cmyk.tif": tiff(np.dstack([~DEEP, 0 * GREY]), RGB, photometric="separated"),
    **{f"{mode}.tif": pillow(mode) for mode in ["LA", "PA", "RGBA", "CMYK", *"1LPIF"]},
    **{f"unit_{kind}.tif": tiff((RGB / 255).astype(kind), RGB) for kind in ("f2", "f4", "f8")},
    "float_predictor.tif": tiff(RGB.astype("f4"), RGB, compression="zlib", predictor=True),
    "uint32.tif": tiff(RGB.astype("u4") * 0x01010101, RGB),
    "reduced_images.tif": tiff_with_reduced_images,
    "below_thumbnail.tif": tiff_below_its_thumbnail,
    "pages.tif": pillow(pages=[*FRAMES, scene(0, 20, 30)], compression="tiff_lzw"),
    # These pictures use a narrow range of sample values, so their contrast is stretched.
    "thermal.png": content(encoded(THERMAL, "PNG"), GREY),
    "thermal.pgm": content(encoded(THERMAL, "PPM"), GREY),
    "thermal.tif": tiff(THERMAL, GREY),
    "thermal_rgb.png": content(imagecodecs.png_encode(RGB.astype("u2") * 16), RGB),
    "dead_pixels.png": with_dead_pixels(),
    "celsius.tif": tiff(GREY.astype("f4") / 10 + 15, GREY),
    "signed.tif": tiff(GREY.astype("i2") * 3 - 400, GREY),
    "far_from_zero.tif": tiff(GREY.astype("u4") + 4_000_000_000, GREY),
    "nan.tif": with_hole(np.nan, "f4"),
    "no_data.tif": with_hole(-9999, "i2", extratags=[(42113, "s", 0, "-9999")]),
    # These pictures use their whole range, and are not stretched.
    "16_bits.png": content(encoded(GREY.astype("u2") * 257, "PNG"), GREY),
    "dim_16_bits.png": content(encoded(GREY.astype("u2") // 2 * 257, "PNG"), GREY // 2),
    "flat_16_bits.png": content(encoded(0 * THERMAL + 77 * 257, "PNG"), 0 * GREY + 77),
    **{f"{mode}.png": pillow(mode) for mode in ["1", "L", "LA", "P", "RGB", "RGBA"]},
    "4_bit_palette.png": pillow("P", bits=4),
    "palette_frames.png": pillow("P", pages=FRAMES),
    "patched_frames.png": pillow(pages=PATCHED, disposal=0, blend=1),
    "cleared_frames.png": pillow(pages=PATCHED, disposal=2),
    "patched_frames.webp": pillow(pages=PATCHED, lossless=True),
    "patched_gif.png": pillow(pages=PATCHED, format="GIF"),
    "10_bits.pgm": content(b"P5 77 51 1023\n" + (GREY / 255 * 1023).astype(">u2").tobytes(), GREY),
    "frames.png": pillow(pages=FRAMES),
    "stream.png": content(b"".join(encoded(page, "PNG") for page in FRAMES), *FRAMES),
    "grey_frames.apng": pillow("L", pages=FRAMES, format="PNG"),
    "turned_frames.png": pillow(pages=FRAMES, exif=orientation(6)),
    **{f"{mode}.bmp": pillow(mode) for mode in ["1", "L", "P", "RGB", "RGBA"]},
    **{f"{mode}.pnm": pillow(mode) for mode in ["1", "L", "RGB"]},
    "text.pgm": content(b"P2\n# Pixels\n2 2\n255\n0 80\n160 255\n"),
    "frames.ppm": content(b"".join(encoded(page, "PPM") for page in FRAMES) + b"\n", *FRAMES),
    "really_gif.png": pillow(pages=FRAMES, format="GIF"),
    "lossy.webp": pillow(),
    "lossless.webp": pillow("RGBA", lossless=True),
    "frames.webp": pillow(pages=FRAMES),
    "really_webp.gif": pillow(pages=FRAMES, format="WEBP", lossless=True),
    **{f"{mode}.jpg": pillow(mode) for mode in ["L", "RGB", "CMYK"]},
    **{f"sampling_{kind}.jpg": pillow(subsampling=kind) for kind in range(3)},
    "not_ycbcr.jpg": pillow(keep_rgb=True),
    "ycck.jpg": content(
        imagecodecs.jpeg8_encode(with_alpha(RGB), colorspace="CMYK", outcolorspace="YCCK")
    ),
    "lossless.jpg": content(imagecodecs.jpeg8_encode(GREY, lossless=True), GREY),
    "progressive.jpg": content(PROGRESSIVE),
    "trailer.jpg": content(JPEG + b"\0\0\0\x18ftypmp42" + JPEG),
    "appended_preview.jpg": content(JPEG + encoded(RGB[::2, ::2])),
    "views.mpo": pillow(pages=[RGB, scene(0, 20, 30)]),
    **{
        f"turn_{value}.{kind}": pillow(exif=orientation(value))
        for kind in ("jpg", "png", "webp")
        for value in TURNS
    },
    **{
        f"turn_{value}.tif": tiff(
            RGB, upright(RGB, value), tile=(32, 32), extratags=[(274, "H", 1, value)]
        )
        for value in TURNS
    },
}

# These cases need a tolerance: they expect pixels from before coding, or other chroma upsampling.
LOSSY = {
    "no_end.jpg": content(JPEG[:-2], RGB),
    "no_end_progressive.jpg": content(PROGRESSIVE[:-2], RGB),
    "no_end_restarts.jpg": content(RESTARTS[:-2], RGB),
    "half_an_end.jpg": content(JPEG[:-1], RGB),
    "zeros_for_an_end.jpg": content(JPEG[:-2] + bytes(500), RGB),
    "motion.jpg": content(b"".join(encoded(page, quality=95) for page in FRAMES), *FRAMES),
    "six_views.mpo": pillow(pages=2 * FRAMES, shows=2 * FRAMES, quality=95),
    "preview.jpg": mpo_with(RGB[::2, ::2], kind=0x010001),
    "gain_map.jpg": mpo_with(RGB, xmp=GAIN_MAP),
    "depth_map.jpg": mpo_with(GREY),
    "lab.tif": pillow("LAB", shows=[RGB]),
    "12_bits.jpg": content(imagecodecs.jpeg8_encode(DEEP >> 4, 95, bitspersample=12), RGB),
    "ycbcr.tif": pillow("YCbCr", shows=[RGB]),
    **{
        f"turn_{value}_ycbcr.tif": tiff(
            RGB,
            upright(RGB, value),
            compression="jpeg",
            compressionargs={"level": 95},
            extratags=[(274, "H", 1, value)],
        )
        for value in TURNS
    },
    **{
        f"{mode}.{kind}": pillow(mode, quality=95)
        for kind in ("heic", "avif")
        for mode in ("L", "RGB", "RGBA")
    },
    "tiles.heic": pillow(pages=[scene(0, 150, 130)], quality=95, tile_size=64),
    "thumbnail.heic": pillow(quality=95, thumbnails=[32]),
    "ios_18.heic": heic_as_from_ios_18,
    "pages.heic": pillow(pages=FRAMES, quality=95),
    "frames.avif": pillow(pages=FRAMES, quality=95),
    "alpha_frames.avif": pillow("RGBA", pages=FRAMES, quality=95),
    "turned_frames.avif": turned_avif_animation,
    "limited_range.avif": pillow(quality=95, range="limited"),
    "limited_grey.avif": pillow("L", quality=95, range="limited", subsampling="4:0:0"),
    "444.avif": pillow(quality=95, subsampling="4:4:4"),
    "10_bits.avif": content(imagecodecs.avif_encode(DEEP >> 6, 95, bitspersample=10), RGB),
    "12_bit_grey.avif": content(
        imagecodecs.avif_encode(DEEP[..., 2] >> 4, 95, bitspersample=12), GREY
    ),
    **{
        f"turn_{value}.{kind}": pillow(
            shows=[upright(RGB, value)], quality=95, exif=orientation(value)
        )
        for kind in ("heic", "avif")
        for value in TURNS
    },
    **{f"turn_{value}_10_bits.heic": deep_heic(value) for value in TURNS},
}
CASES = EXACT | LOSSY


def read_pixels(source, model, out, *words, status=0, **options):
    """Returns the outcome and each frame's pixels. The threshold is too high for any box."""
    outputs = ["--out", out / "{frame}.png", "--out", "-"]
    outcome = framejet(
        "run", source, "--model", model, "--score", 0.95, *outputs, *words, status=status, **options
    )
    paths = [out / f"{frame['frame']:06}.png" for frame in outcome.frames]
    return outcome, [pillow_reads(path)[0] for path in paths]


def assert_same_pages(found, expected, is_lossy=False):
    assert [page.shape for page in found] == [as_rgb(page).shape for page in expected]
    for ours, theirs in zip(found, expected, strict=True):
        error = np.abs(ours.astype(int) - as_rgb(theirs))
        assert error.mean() <= 3.5 if is_lossy else error.max() <= 1


@pytest.fixture(scope="module")
def gallery(tmp_path_factory, model):
    """Reads every case in one run. Returns the log, and the found and expected pages by name."""
    folder = tmp_path_factory.mktemp("gallery")
    expected = {
        name: write(folder / name) or pillow_reads(folder / name) for name, write in CASES.items()
    }
    found = {name: [] for name in CASES}
    outcome, pixels = read_pixels(folder / "*", model, tmp_path_factory.mktemp("out"), status=None)
    for frame, page in zip(outcome.frames, pixels, strict=True):
        found[frame["file"].rpartition("/")[2]].append(page)
    return outcome, found, expected


@pytest.mark.parametrize("name", CASES)
def test_a_file_gives_its_pages_upright(gallery, name):
    _, found, expected = gallery
    assert_same_pages(found[name], expected[name], name in LOSSY)


def test_stretching_is_said_once_and_nothing_else_is(gallery):
    outcome, _, _ = gallery
    assert outcome.status == 0
    assert outcome.log.count("stretched") == 1
    assert "warning" not in outcome.log


def test_gpu_frames_have_the_same_pixels(gpu, gallery, model, tmp_path):
    outcome, _, expected = gallery
    folder = outcome.frames[0]["source"]
    on_gpu, pixels = read_pixels(folder, model, tmp_path, "--device", gpu, status=None)
    assert len(on_gpu.frames) == len(outcome.frames)
    for frame, page in zip(on_gpu.frames, pixels, strict=True):
        name = frame["file"].rpartition("/")[2]
        assert_same_pages([page], [expected[name][frame.get("page", 0)]], name in LOSSY)


def test_a_jpeg_that_lacks_any_of_its_data_is_refused(model, tmp_path):
    cuts = [
        data[:end]
        for data in (JPEG, PROGRESSIVE, RESTARTS)
        for end in range(700, len(data) - 3, 37)
    ]
    scans = [at for at in range(len(PROGRESSIVE)) if PROGRESSIVE[at : at + 2] == b"\xff\xc4"]
    cuts += [PROGRESSIVE[:end] for end in scans]
    for number, data in enumerate(cuts):
        (tmp_path / f"{number}.jpg").write_bytes(data)
    outcome = framejet("run", tmp_path, "--model", model, "--out", "-", status=1)
    assert outcome.frames == []
    assert outcome.log.count("the JPEG is cut short") == len(cuts)


def test_a_jpeg_with_a_hole_is_read_with_a_warning(model, tmp_path):
    (tmp_path / "hole.jpg").write_bytes(JPEG[:800] + JPEG[-100:])
    outcome = framejet("run", tmp_path / "hole.jpg", "--model", model, "--out", "-")
    assert len(outcome.frames) == 1
    assert "hole.jpg: damaged data" in outcome.log


def test_damaged_files_get_a_line_each_and_never_crash(model, tmp_path):
    random = np.random.default_rng(7)
    names = ["tiled.tif", "jpeg_tiles.tif", "P.tif", "reduced_images.tif", "12_bits.tif"]
    names += ["views.mpo", "turned_frames.png", "frames.webp", "frames.ppm", "really_gif.png"]
    names += ["turn_5.heic", "turn_5.avif", "frames.avif"]
    folder = tmp_path / "damaged"
    folder.mkdir()
    for name in names:
        CASES[name](tmp_path / name)
        whole = np.fromfile(tmp_path / name, "u1")
        whole[: len(whole) * 3 // 5].tofile(folder / f"cut_{name}")
        for number in range(10):
            damaged = whole.copy()
            damaged[random.integers(0, min(len(whole), 500), 3)] = random.integers(0, 256, 3)
            damaged.tofile(folder / f"{number}_{name}")
    outcome = framejet("run", folder, "--model", model, "--out", "-", status=1)
    read = {frame["file"] for frame in outcome.frames}
    for path in map(str, folder.iterdir()):
        assert f"error: {path}" in outcome.log or (path in read and "/cut_" not in path)


@pytest.mark.parametrize("kind", ["tif", "heic", "png"])
def test_a_size_beyond_the_limits_is_refused_from_the_header(model, tmp_path, kind):
    path = tmp_path / f"wide.{kind}"
    if kind == "heic":
        data = bytearray(encoded(scene(0, 64, 64), "HEIF"))
        struct.pack_into(">II", data, data.index(b"ispe") + 8, 16400, 64)
        path.write_bytes(data)
    else:
        pillow(pages=[scene(shift, 16400, 64) for shift in range(2)])(path)
    outcome = framejet("run", path, "--model", model, status=1)
    assert "16400x64 is beyond the limits" in outcome.log


@pytest.mark.parametrize("pixel_format", ["gray16le", "gray12le"])
def test_thermal_video_is_stretched_frame_by_frame(model, tmp_path, pixel_format):
    frames = [page[..., 2] for page in FRAMES]
    np.stack([1000 + 3 * page.astype("<u2") for page in frames]).tofile(tmp_path / "raw")
    raw = ["-f", "rawvideo", "-s", "77x51", "-pix_fmt", pixel_format, "-i", tmp_path / "raw"]
    ffmpeg(*raw, "-c:v", "ffv1", tmp_path / "thermal.mkv")
    outcome, pixels = read_pixels(tmp_path / "thermal.mkv", model, tmp_path)
    assert_same_pages(pixels, frames)
    assert outcome.log.count("stretched") == 1


STREAMED = ["tiled.tif", "turn_6.png", "frames.webp", "turn_6.heic", "turn_6.avif", "stream.png"]


@pytest.mark.parametrize("name", STREAMED)
def test_a_pipe_and_a_url_give_what_the_file_does(model, tmp_path, name):
    expected = CASES[name](tmp_path / name) or pillow_reads(tmp_path / name)
    _, piped = read_pixels("/dev/stdin", model, tmp_path, input=(tmp_path / name).read_bytes())
    assert_same_pages(piped, expected, name in LOSSY)
    handler = functools.partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            url = f"http://127.0.0.1:{server.server_port}/{name}"
            _, fetched = read_pixels(url, model, tmp_path / "fetched")
        finally:
            server.shutdown()
    assert_same_pages(fetched, expected, name in LOSSY)
