<?xml version="1.0"?>
<ASAP_Annotations>
	<Annotations>
		<Annotation Name="Annotation 0" Type="Polygon" PartOfGroup="Tumor" Color="#F4FA58">
			<Coordinates>
				<Coordinate Order="0" X="8.0" Y="0.0" />
				<Coordinate Order="1" X="8.0" Y="8.0" />
				<Coordinate Order="2" X="0.0" Y="8.0" />
				<Coordinate Order="3" X="0.0" Y="0.0" />
			</Coordinates>
		</Annotation>
	</Annotations>
	<AnnotationGroups>
		<Group Name="Tumor" PartOfGroup="None" Color="#F4FA58">
			<Attributes />
		</Group>
	</AnnotationGroups>
</ASAP_Annotations>
