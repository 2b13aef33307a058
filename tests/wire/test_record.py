import copy
import gc
import inspect
import json
import pickle
from ipaddress import IPv6Address

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pyumad import wire
from pyumad.errors import FieldError, MalformedError, OptionError
from pyumad.wire import Hex, Key, PathRecord, Record, bits, embedded, reserved

KINDS = [
    kind
    for kind in (getattr(wire, name) for name in wire.__all__)
    if isinstance(kind, type) and issubclass(kind, Record) and kind.SIZE
]


class Colour(wire.Code):
    RED = 1
    DARK_BLUE = 2


class Sample(Record, attribute=0xFF01):
    version: int = bits(4, default=2)
    on: bool = bits(1)
    _1 = reserved(3)
    colour: Colour = bits(8)
    number: Hex = bits(16)
    key: Key = bits(16)
    label: str = bits(32)
    steps: tuple[int, ...] = bits(4, count=4)


class Wrapper(Sample):
    lid: int = bits(16)
    sample: Sample = embedded()


def declare(**fields):
    """A record class from `name=(annotation, spec)`."""
    body = {name: spec for name, (_, spec) in fields.items()}
    hints = {name: hint for name, (hint, _) in fields.items()}
    return type("Declared", (Record,), body | {"__annotations__": hints})


def test_fields_are_packed_big_endian_in_declared_order():
    sample = Sample(on=True, colour=2, number=0x1234, key=0xABCD, label="hi", steps=(1, 2, 3))
    assert bytes(sample).hex(" ") == "28 02 12 34 ab cd 68 69 00 00 12 30"
    assert (Sample.SIZE, Sample.ATTRIBUTE) == (12, 0xFF01)


@given(st.data(), st.lists(st.integers(1, 57), min_size=1, max_size=12))
def test_any_layout_packs_as_its_binary_digits_in_a_row(data, widths):
    widths = [*widths, -sum(widths) % 8 or 8]
    kind = declare(**{f"f{i}": (int, bits(width)) for i, width in enumerate(widths)})
    values = [data.draw(st.integers(0, (1 << width) - 1)) for width in widths]
    digits = "".join(f"{value:0{width}b}" for value, width in zip(values, widths, strict=True))
    packed = int(digits, 2).to_bytes(len(digits) // 8)
    assert bytes(kind(**dict(zip(kind.FIELDS, values, strict=True)))) == packed
    assert [getattr(kind.view(packed), name) for name in kind.FIELDS] == values


def test_an_embedded_record_is_there_both_flat_and_whole():
    wrapper = Wrapper(lid=7, number=5)
    assert bytes(wrapper) == b"\0\7" + bytes(Sample(number=5))
    assert (wrapper.version, wrapper.sample) == (2, Sample(number=5))
    assert Wrapper(lid=7, sample=Sample(number=5)) == wrapper
    assert (Sample.mask("number"), Wrapper.mask("number")) == (1 << 4, 1 << 5)


def test_a_port_info_record_tells_its_own_lid_from_the_ports():
    record = wire.PortInfoRecord(lid=2, port_info=wire.PortInfo(lid=9))
    assert (record.lid, record.base_lid, record.port_info.lid) == (2, 9, 9)


def test_replace_keeps_every_other_bit():
    assert bytes(Sample.view(b"\xff" * 12).replace(on=False)) == b"\xf7" + b"\xff" * 11


def test_records_are_immutable_values():
    sample = Sample(number=1)
    for name in "number", "unheard_of":
        with pytest.raises(AttributeError, match="replace"):
            setattr(sample, name, 2)
    assert memoryview(sample).readonly
    assert {sample, Sample.view(bytes(sample)), copy.deepcopy(sample)} == {sample}
    assert sample != Sample(number=2)
    assert pickle.loads(pickle.dumps(PathRecord(dlid=9))) == PathRecord(dlid=9)


def test_a_view_copies_nothing_and_keeps_its_buffer():
    buffer = bytearray(16)
    sample = Sample.view(buffer, 4)
    buffer[7] = 9
    with pytest.raises(BufferError):
        buffer.clear()
    del buffer
    gc.collect()
    assert sample.number == 9


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"version": 16}, "version cannot be 16: it takes 0 to 15"),
        ({"version": -1}, "it takes 0 to 15"),
        ({"version": 1.5}, "version cannot be 1.5"),
        ({"colour": "green"}, "it takes one of red, dark_blue"),
        ({"label": "ééé"}, "at most 4 bytes"),
        ({"steps": range(5)}, "at most 4 elements"),
        ({"steps": (16,)}, "each element takes 0 to 15"),
        ({"key": 0x12345}, "key cannot be that"),
        ({"size": 1}, "Sample has no field 'size'; it has version, on"),
    ],
)
def test_a_value_that_does_not_fit_is_named(values, message):
    with pytest.raises(FieldError, match=message):
        Sample(**values)


def test_a_long_element_does_not_spill_into_the_next():
    with pytest.raises(FieldError, match="each element takes at most 2 bytes"):
        declare(parts=(tuple[bytes, ...], bits(16, count=2)))(parts=[b"abc"])


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"a": (int, bits(7))}, "not a whole number of bytes"),
        ({"a": (int, bits(72))}, "within eight bytes"),
        ({"a": (int, bits(4)), "b": (bytes, bits(12))}, "byte boundary"),
        ({"a": (float, bits(8))}, "cannot be annotated"),
        ({"mask": (int, bits(8))}, "cannot be named mask"),
        ({"number": (int, bits(8)), "s": (Sample, embedded())}, "two fields are named number"),
    ],
)
def test_a_faulty_declaration_is_refused(fields, message):
    with pytest.raises(TypeError, match=message):
        declare(**fields)


def test_keys_are_hidden_unless_asked_for():
    sample = Sample(key=0xBEEF, label="\x1b[m")
    assert repr(sample) == (
        r"Sample(version=2, on=no, colour=unknown(0), number=0x0000, key=(hidden), "
        r"label='\x1b[m', steps=0 0 0 0)"
    )
    assert (sample.to_json()["key"], sample.to_json(show_keys=True)["key"]) == (None, 0xBEEF)
    assert sample.to_text(show_keys=True)["key"] == "0xbeef"


def test_json_has_names_units_and_no_number_that_a_double_would_round():
    node = wire.NodeRecord(lid=6, node_type=2, node_guid=0x2C9).to_json()
    assert (node["lid"], node["node_type"], node["node_guid"]) == (6, "switch", f"0x{0x2C9:016x}")
    path = PathRecord(dgid="fe80::10:5", mtu=2048, rate=2.5, service_id=1).to_json()
    assert (path["dgid"], path["mtu"], path["rate"]) == ("fe80::10:5", 2048, 2.5)
    assert path["service_id"] == "0x0000000000000001"
    member = wire.MCMemberRecord(join_state=5).to_json()
    assert member["join_state"] == ["full_member", "send_only_non_member"]


@pytest.mark.parametrize(
    ("kind", "name", "text", "value"),
    [
        (Sample, "number", "010", 10),
        (Sample, "number", " 0X1f", 31),
        (Sample, "on", "Yes", True),
        (Sample, "colour", "Dark-Blue", 2),
        (Sample, "steps", "1,0x2", (1, 2)),
        (wire.NodeRecord, "node_guid", "0002:c903:0033:7141", 0x0002C90300337141),
        (wire.PortInfo, "link_width_enabled", "1X,4x", 3),
        (wire.PortInfo, "capability_mask", "sm,trap", 0xA),
        (PathRecord, "dgid", "FE80::1", IPv6Address("fe80::1")),
        (PathRecord, "mtu", ">1024", wire.greater_than(1024)),
        (PathRecord, "rate", "2.5", wire.exactly(2.5)),
        (PathRecord, "packet_lifetime", "<18", wire.less_than(18)),
        (PathRecord, "mtu", "MAX", wire.best()),
    ],
)
def test_text_is_read_as_a_person_means_it(kind, name, text, value):
    assert kind.parse(name, text) == value


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("mtu", "1500", "one of 256, 512, 1024, 2048, 4096"),
        ("mtu", ">=1024", "strict"),
        ("dgid", "host", "like an IPv6 address"),
        ("dlid", "six", "whole number"),
    ],
)
def test_text_that_means_nothing_is_explained(name, text, message):
    with pytest.raises(FieldError, match=message):
        PathRecord.parse(name, text)


@pytest.mark.parametrize(
    ("mtu", "byte", "mask"),
    [
        (wire.greater_than(256), 0x01, 0x30000),
        (wire.less_than(4096), 0x45, 0x30000),
        (1024, 0x83, 0x30000),
        (wire.best(), 0xC0, 0x10000),  # OpenSM refuses a masked MTU of code 0
        (None, 0, 0),
    ],
)
def test_a_query_codes_selector_and_value_together(mtu, byte, mask):
    template, component_mask = PathRecord.query(mtu=mtu)
    assert (bytes(template)[54], component_mask) == (byte, mask)


def test_a_query_refuses_what_the_sa_cannot_select():
    with pytest.raises(FieldError, match="has no selector"):
        PathRecord.query(sl=wire.less_than(3))
    with pytest.raises(FieldError, match="cannot select"):
        wire.PortInfoRecord.query(link_speed_ext2_active=1)


def test_a_description_may_be_unterminated_or_not_utf8():
    assert wire.NodeDescription.view(b"x" * 70).description == "x" * 64
    assert wire.NodeDescription.view(b"a\xff\0b".ljust(64)).description == "a\ufffd"


@pytest.mark.parametrize("byte", [0x80, 0x01])
def test_proxy_join_is_read_where_the_specification_or_opensm_puts_it(byte):
    assert wire.MCMemberRecord.view(bytes(49) + bytes([byte, 0, 0])).proxy_join


@pytest.mark.parametrize("kind", KINDS, ids=lambda kind: kind.__name__)
@settings(max_examples=15)
@given(noise=st.binary(min_size=300, max_size=300), cut=st.integers(1, 300))
def test_nonsense_decodes_and_a_cut_record_is_an_error(kind, noise, cut):
    record = kind.view(noise)
    assert bytes(record) == noise[: kind.SIZE]
    assert json.loads(json.dumps(record.to_json(), allow_nan=False)).keys() == kind.FIELDS.keys()
    assert repr(record).isprintable()
    for buffer, offset in (noise[: kind.SIZE][:-cut], 0), (noise, -cut), (noise, 300 + cut):
        with pytest.raises(MalformedError, match=kind.__name__):
            kind.view(buffer, offset)


@given(st.data(), st.sampled_from(KINDS), st.text(max_size=12) | st.integers().map(str))
def test_any_text_gives_a_query_or_a_field_error(data, kind, text):
    name = data.draw(st.sampled_from(sorted(kind.FIELDS)))
    try:
        template, mask = kind.query(**{name: kind.parse(name, text)})
    except FieldError as error:
        refusal = str(error)
    else:
        assert (type(template), mask > 0) == (kind, True)
        return
    assert name in refusal


@pytest.mark.parametrize("kind", KINDS)
def test_the_signature_shows_each_field_with_the_value_that_it_has_if_left_out(kind):
    parameters = inspect.signature(kind).parameters
    assert {name: parameters[name].default for name in kind.FIELDS} == {
        name: getattr(kind(), name) for name in kind.FIELDS
    }


def test_a_signature_reads_like_the_declaration():
    assert str(inspect.signature(wire.LinkRecord)) == (
        "(*, from_lid: int = 0, from_port: int = 0, to_port: int = 0, to_lid: int = 0)"
    )


def test_an_mlid_is_hexadecimal_in_text_and_a_number_in_json():
    group = wire.MCMemberRecord(mlid=0xC001)
    assert (group.to_text()["mlid"], group.to_json()["mlid"]) == ("0xc001", 49153)


def test_a_field_shows_a_key_only_on_request():
    field = wire.PortInfo.field("m_key")
    assert (field.secret, field.to_text(5), field.to_json(5)) == (True, "(hidden)", None)
    shown = field.to_text(5, show_keys=True), field.to_json(5, show_keys=True)
    assert shown == ("0x0000000000000005",) * 2


@pytest.mark.parametrize(
    ("mistake", "advice"),
    [
        (lambda: PathRecord(dlid="9"), "it takes 0 to 65535, as a number"),
        (lambda: wire.Notice(details="x"), "it takes bytes"),
        (lambda: wire.ServiceRecord(name=5), "it takes text"),
        (lambda: wire.ServiceRecord(data8=5), "a tuple of up to 16"),
        (lambda: PathRecord(mtu="2048"), "as a number"),
        (lambda: PathRecord.query(mtu=">1024"), r"greater_than\(1024\)"),
        (lambda: wire.greater_than(None), "a bound is a number"),
        (lambda: wire.Address("5"), "it takes 0 to 65535, as a number"),
        (lambda: wire.Address(5, gid="gpu1"), "such as fe80::10:5"),
        (lambda: wire.GID("fe80::10:5%ib0"), "leave out %ib0"),
        (lambda: wire.GID.from_parts(0, 1 << 64), "16 hexadecimal digits"),
        (lambda: wire.GUID(None), "16 hexadecimal digits"),
        (lambda: wire.Table(PathRecord)["dlid"], r"table.column\('dlid'\)"),
    ],
)
def test_a_natural_mistake_is_told_what_to_give(mistake, advice):
    with pytest.raises(OptionError, match=advice):
        mistake()
