"""What the labels and words that saquery and smpquery print mean in our fields."""

import re
from ipaddress import IPv6Address

from pyumad import wire

MTU_CODES = {1: 256, 2: 512, 3: 1024, 4: 2048, 5: 4096}
RATE_CODES = {3: 10, 7: 40, 16: 100, 17: 200}  # those in the recordings and the presets
WORDS = {
    "Channel Adapter": wire.NodeType.CA,
    "Switch": wire.NodeType.SWITCH,
    "Router": wire.NodeType.ROUTER,
    "Active": wire.PortState.ACTIVE,
    "Down": wire.PortState.DOWN,
    "LinkUp": wire.PhysicalState.LINK_UP,
    "Polling": wire.PhysicalState.POLLING,
    "undefined (0)": 0,
    "NoChange": 0,
    "Extended speed": 0,
    "VL0": 1,
    "VL0-7": 8,
    "14.0625 Gbps": 1,
    "25.78125 Gbps": 2,
    "53.125 Gbps": 4,
    "No Extended Speed": 0,
    "1X": 1,
    "4X": 2,
    "8X": 4,
    "12X": 8,
    "2X": 16,
    "2.5 Gbps": 1,
    "5.0 Gbps": 2,
    "10.0 Gbps": 4,
}


def labels(text):
    """`Label=field` pairs. A number that packs several fields is `Label=high:bits,low:bits`."""
    return dict(pair.split("=") for pair in text.split())


PORT_INFO = labels("""
    Mkey=m_key GidPrefix=gid_prefix Lid=lid SMLid=sm_lid CapMask=capability_mask
    DiagCode=diagnostic_code MkeyLeasePeriod=m_key_lease_period LocalPort=local_port
    LinkWidthEnabled=link_width_enabled LinkWidthSupported=link_width_supported
    LinkWidthActive=link_width_active LinkSpeedSupported=link_speed_supported LinkState=state
    PhysLinkState=physical_state LinkDownDefState=link_down_default_state
    ProtectBits=m_key_protection LMC=lmc LinkSpeedActive=link_speed_active
    LinkSpeedEnabled=link_speed_enabled NeighborMTU=neighbor_mtu SMSL=sm_sl VLCap=vl_capacity
    InitType=init_type VLHighLimit=vl_high_limit VLArbHighCap=vl_arbitration_high_capacity
    VLArbLowCap=vl_arbitration_low_capacity InitReply=init_type_reply MtuCap=mtu_capacity
    VLStallCount=vl_stall_count HoqLife=hoq_lifetime OperVLs=operational_vls
    PartEnforceInb=partition_enforcement_inbound PartEnforceOutb=partition_enforcement_outbound
    FilterRawInb=filter_raw_inbound FilterRawOutb=filter_raw_outbound
    MkeyViolations=m_key_violations PkeyViolations=pkey_violations QkeyViolations=qkey_violations
    GuidCap=guid_capacity ClientReregister=client_reregister
    McastPkeyTrapSuppressionEnabled=multicast_pkey_trap_suppression SubnetTimeout=subnet_timeout
    RespTimeVal=response_time LocalPhysErr=physical_error_threshold
    OverrunErr=overrun_error_threshold MaxCreditHint=max_credit_hint RoundTrip=round_trip_latency
    CapabilityMask2=capability_mask2 LinkSpeedExtActive=link_speed_ext_active
    LinkSpeedExtSupported=link_speed_ext_supported LinkSpeedExtEnabled=link_speed_ext_enabled
""")
SELECTED = labels("""
    mtu=mtu_selector:2,mtu:6 rate=rate_selector:2,rate:6
    pkt_life=packet_lifetime_selector:2,packet_lifetime:6
""")
LABELS = {
    wire.PortInfo: PORT_INFO,
    wire.PortInfoRecord: PORT_INFO
    | labels("EndPortLid=lid PortNum=port Options=options Lid=base_lid"),
    wire.MlnxExtPortInfo: PORT_INFO | labels("StateChangeEnable=state_change_enable"),
    wire.NodeDescription: labels("NodeDescription=description"),
    wire.NodeInfo: labels("""
        BaseVers=base_version ClassVers=class_version NodeType=node_type NumPorts=port_count
        SystemGuid=system_image_guid Guid=node_guid PortGuid=port_guid PartCap=partition_capacity
        DevId=device_id Revision=revision LocalPort=local_port VendorId=vendor_id
    """),
    wire.SwitchInfo: labels("""
        LinearFdbCap=linear_fdb_capacity RandomFdbCap=random_fdb_capacity
        McastFdbCap=multicast_fdb_capacity LinearFdbTop=linear_fdb_top DefPort=default_port
        DefMcastPrimPort=default_multicast_primary_port
        DefMcastNotPrimPort=default_multicast_not_primary_port LifeTime=packet_lifetime
        StateChange=port_state_change OptSLtoVLMapping=optimized_sl2vl_mapping
        LidsPerPort=lids_per_port PartEnforceCap=partition_enforcement_capacity
        InboundPartEnf=can_enforce_inbound OutboundPartEnf=can_enforce_outbound
        FilterRawInbound=can_filter_raw_inbound FilterRawOutbound=can_filter_raw_outbound
        EnhancedPort0=enhanced_port0 MulticastFDBTop=multicast_fdb_top
    """),
    wire.ClassPortInfo: labels("""
        Baseversion=base_version Classversion=class_version Capabilitymask=capability_mask
        Capabilitymask2=capability_mask2 Responsetimevalue=response_time RedirectGID=redirect_gid
        RedirectTC/SL/FL=redirect_traffic_class:8,redirect_sl:4,redirect_flow_label:20
        RedirectLID=redirect_lid RedirectPKey=redirect_pkey RedirectQP=redirect_qpn
        RedirectQKey=redirect_qkey TrapGID=trap_gid
        TrapTC/SL/FL=trap_traffic_class:8,trap_sl:4,trap_flow_label:20 TrapLID=trap_lid
        TrapPKey=trap_pkey TrapHL/QP=trap_hop_limit:8,trap_qpn:24 TrapQKey=trap_qkey
    """),
    wire.NodeRecord: labels("""
        lid=lid reserved= base_version=base_version class_version=class_version node_type=node_type
        num_ports=port_count sys_guid=system_image_guid node_guid=node_guid port_guid=port_guid
        partition_cap=partition_capacity device_id=device_id revision=revision port_num=local_port
        vendor_id=vendor_id NodeDescription=description
    """),
    wire.SwitchInfoRecord: labels("""
        LID=lid LinearFDBCap=linear_fdb_capacity RandomFDBCap=random_fdb_capacity
        MulticastFDBCap=multicast_fdb_capacity LinearFDBTop=linear_fdb_top DefaultPort=default_port
        DefaultMulticastPrimaryPort=default_multicast_primary_port
        DefaultMulticastNotPrimaryPort=default_multicast_not_primary_port
        LIDsPerPort=lids_per_port PartitionEnforcementCap=partition_enforcement_capacity
        MulticastFDBTop=multicast_fdb_top
    """)
    | {
        "LifeTimeValue/PortStateChange/OpSL2VL": "packet_lifetime:5,port_state_change:1,"
        "optimized_sl2vl_mapping:2",
        "flags": "can_enforce_inbound:1,can_enforce_outbound:1,can_filter_raw_inbound:1,"
        "can_filter_raw_outbound:1,enhanced_port0:1,:3",
    },
    wire.PathRecord: SELECTED
    | labels("""
        service_id=service_id dgid=dgid sgid=sgid dlid=dlid slid=slid
        hop_flow_raw=raw_traffic:1,:3,flow_label:20,hop_limit:8 tclass=traffic_class
        num_path_revers=reversible:1,path_count:7 pkey=pkey qos_class=qos_class sl=sl
        preference=preference resv2=
    """),
    wire.MCMemberRecord: SELECTED
    | labels("""
        MGID=mgid PortGid=port_gid qkey=qkey mlid=mlid TClass=traffic_class pkey=pkey SL=sl
        FlowLabel=flow_label HopLimit=hop_limit Scope=scope JoinState=join_state
        ProxyJoin=proxy_join
    """),
    wire.InformInfoRecord: labels("""
        SubscriberGID=subscriber_gid SubscriberEnum=subscriber_enum gid=gid
        lid_range_begin=lid_range_begin lid_range_end=lid_range_end is_generic=is_generic
        subscribe=subscribe trap_type=notice_type trap_num=trap_number qpn=qpn
        resp_time_val=response_time node_type=producer_type
    """),
    wire.ServiceRecord: labels("""
        ServiceID=service_id ServiceGID=gid ServiceP_Key=pkey ServiceLease=lease
        ServiceKey=service_key ServiceName=name
    """),
    wire.SMInfoRecord: labels("""
        LID=lid GUID=port_guid SM_Key=sm_key ActCount=activity_count Priority=priority SMState=state
    """),
    wire.LinkRecord: labels("FromLID=from_lid FromPort=from_port ToPort=to_port ToLID=to_lid"),
    wire.SL2VLTableRecord: labels("LID=lid InPort=input_port OutPort=output_port"),
    wire.GUIDInfoRecord: labels("LID=lid Block=block"),
    wire.LinearForwardingTableRecord: labels("LID=lid Block=block"),
    wire.MulticastForwardingTableRecord: labels("LID=lid Position=position Block=block"),
    wire.PKeyTableRecord: labels("LID=lid Port=port Block=block"),
    wire.VLArbitrationTableRecord: labels("LID=lid Port=port Block=block"),
}


def unpack(layout, number):
    """Split a number among the fields of `high:bits,low:bits`. Reserved bits have no name."""
    values = {}
    for part in reversed(layout.split(",")):
        name, width = part.split(":")
        number, values[name] = divmod(number, 1 << int(width))
    values.pop("", None)
    return values


def values_shown(kind, text):
    """Field values from the `Label....value` lines of one record, all but array elements."""
    values = {}
    for label, shown in re.findall(r"^\s*([^.\n]+?):?\.+([^.\n].*)", text, re.MULTILINE):
        if re.fullmatch(r"GUID \d|ServiceData\d+", label) or shown == "<not displayed>":
            continue
        field = LABELS[kind][label.replace(" ", "")]
        if ":" in field:
            values |= unpack(field, int(shown, 0))
        elif field:
            values[field] = _value(field, shown)
    if "mtu" in values:
        values |= {"mtu": MTU_CODES[values["mtu"]], "rate": RATE_CODES[values["rate"]]}
    return values


def _value(field, shown):
    if field in ("description", "name"):
        return shown
    if shown in ("?(0)", "No change"):  # a code that stands for no quantity
        return None
    if field.endswith("gid"):
        return IPv6Address(shown)
    words = shown.removesuffix(" (IBA extension)").split(" or ")
    return sum(WORDS[word] if word in WORDS else int(word, 0) for word in words)
