from pyumad.wire import PortCapability


def test_endless_distinct_masks_from_the_wire_are_kept_exactly_but_not_cached():
    masks = range(1 << 20, (1 << 20) + 5000)
    assert [int(PortCapability(mask)) for mask in masks] == list(masks)
    assert len(PortCapability._value2member_map_) < 1100
