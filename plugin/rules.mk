# The NodeManager plug-in. Without Maven, the rest of Bobbin builds and installs without it.

MAVEN := $(shell command -v mvn)
# Two Mavens that fill one local repository at once can corrupt it.
MVN := flock plugin/pom.xml mvn --batch-mode --quiet -Dstyle.color=never
PLUGIN_JAR := $(BUILD)/plugin/bobbin-yarn.jar
PLUGIN_SOURCES := $(wildcard plugin/src/main/java/io/bobbin/yarn/*.java)

.PHONY: plugin lint-java

plugin: $(PLUGIN_JAR)

$(PLUGIN_JAR): plugin/pom.xml $(PLUGIN_SOURCES)
	$(AS_OWNER) $(MVN) $(if $(CI),-Dmaven.compiler.failOnWarning=true) -f $< -Doutput.directory=$(abspath $(@D)) compiler:compile jar:jar
	@$(AS_OWNER) touch $@

$(STAGE)/share/bobbin/bobbin-yarn.jar: $(PLUGIN_JAR)
	$(AS_OWNER) install -D -m 644 $< $@

lint-java:
	checkstyle -c plugin/checkstyle.xml plugin/src tests/yarn/src

ifneq ($(MAVEN),)
STAGED += $(STAGE)/share/bobbin/bobbin-yarn.jar

install:: $(PLUGIN_JAR)
	install -D -m 644 $(PLUGIN_JAR) $(DESTDIR)$(PREFIX)/share/bobbin/bobbin-yarn.jar
endif

uninstall::
	@rm -f '$(DESTDIR)$(PREFIX)/share/bobbin/bobbin-yarn.jar'
	@rm -df '$(DESTDIR)$(PREFIX)/share/bobbin'
