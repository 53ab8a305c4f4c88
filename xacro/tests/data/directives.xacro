<?xml version="1.0"?>
<robot name="${'all'}" xmlns:xacro="http://www.ros.org/wiki/xacro" xacro:note="dropped">
  <!-- ${not evaluated} -->
  <xacro:arg name="count" default="2"/>
  <xacro:arg name="twice" default="${2 * $(arg count)}"/>
  <xacro:arg name="count" default="ignored"/>
  <arguments a="$(arg count)" b="$(arg twice)" c="${xacro.arg('count') + '0'}" d="$(optenv NO_SUCH_VARIABLE x  y)"/>
  <text a="$${x} $$(y) $$$ 5$ $" b="&lt;${'&amp;&quot;'}&gt;">before ${1 + 1} <inner/> after</text>

  <xacro:property name="lazy" value="${width + 1}"/>
  <xacro:property name="width" value="1"/>
  <xacro:property name="eager" value="${width + 1}" lazy_eval="false"/>
  <xacro:property name="width" value="10"/>
  <properties lazy="${lazy}" eager="${eager}"/>
  <xacro:property name="width" value="${width * 2}" lazy_eval="false"/>
  <xacro:property name="width" default="0"/>
  <xacro:property name="pi" default="3"/>
  <xacro:property name="eager" remove="true"/>
  <xacro:property name="eager" default="again"/>
  <xacro:property name="side_${1 + 1}" value="'007'"/>
  <xacro:property name="name" value="1_0"/>
  <xacro:property name="padded" value=" 1e3 "/>
  <properties lazy="${lazy}" width="${width}" pi="${pi}" eager="${eager}" literals="${[side_2, name, padded]}"/>

  <xacro:macro name="defaults" params="a b:=2 c='x y' d:=${width / 4} e:=$(arg count) width:=^ none:=^|spare
                                       empty:='' quoted:=&quot;q&quot; flag:=true">
    <defaults all="${[a, b, c, d, e, width, none, empty, quoted, flag]}"/>
  </xacro:macro>
  <xacro:defaults a="1"/>
  <xacro:defaults a="${[1.0, None]}" b="'2'" c="False" width="${width}0"/>

  <xacro:macro name="inner">
    <inner sees="${local}"/>
    <xacro:property name="up" value="${local + 1}" scope="parent"/>
    <xacro:property name="top" value="${local + 2}" scope="global"/>
  </xacro:macro>
  <xacro:macro name="outer" params="local *first **rest">
    <xacro:inner/>
    <outer up="${up}"><xacro:insert_block name="rest"/><xacro:insert_block name="first"/></outer>
    <xacro:insert_block name="first"/>
  </xacro:macro>
  <xacro:property name="block"><one late="${top}"/><two/></xacro:property>
  <xacro:outer local="5">
    <xacro:if value="1"><first of="${width}"/></xacro:if>
    <wrapper><second/>words<third/></wrapper>
  </xacro:outer>
  <xacro:insert_block name="block"/>

  <xacro:macro name="each" params="items">
    <xacro:if value="${items}">
      <item value="${items.pop(0)}"/>
      <xacro:each items="${items}"/>
    </xacro:if>
  </xacro:macro>
  <xacro:property name="values" value="${load_yaml('values.yaml')}"/>
  <xacro:property name="list" value="${[4, 5]}"/>
  <xacro:each items="${values.base.stops}"/>
  <xacro:each items="${list}"/>
  <left list="${list}" yaml="${values}"/>

  <xacro:unless value="0.0"><kept/></xacro:unless>
  <xacro:unless value="${width > 1}"><dropped value="${undefined}"/></xacro:unless>
  <xacro:call macro="${'in' + 'ner' if False else 'defaults'}" a="called"/>
  <xacro:element xacro:name="${'made'}" size="${width}"><xacro:attribute name="key_${1}" value="${2}"/></xacro:element>

  <xacro:include filename="parts/*.xacro"/>
  <xacro:include filename="parts/a.xacro" ns="other"/>
  <xacro:include filename="absent.xacro" optional="true"/>
  <xacro:property name="size" value="1"/>
  <xacro:part/>
  <xacro:other.part label="apart"/>
  <namespace size="${other.size}" last="${last_part}"/>
</robot>
