# shellcheck shell=bash
# shellcheck disable=SC2034 # The variables are read by the scripts that source this file.
# What the servers that run on Java share.

# Their work is tiny, so a quick start counts for more than optimised code.
QUICK_JAVA=(java -XX:TieredStopAtLevel=1 -XX:+UseSerialGC -Xms64m -Djava.net.preferIPv4Stack=true
    -Dorg.slf4j.simpleLogger.defaultLogLevel=warn)
# Hive and HBase reach into these.
for package in java.{io,lang,lang.reflect,math,net,nio,nio.charset,text,time} \
    java.util{,.concurrent,.concurrent.atomic,.regex} sun.nio.ch jdk.internal.{misc,ref}; do
    QUICK_JAVA+=("--add-opens=java.base/$package=ALL-UNNAMED")
done
QUICK_JAVA+=(--add-opens=java.sql/java.sql=ALL-UNNAMED)

# Turns lines of GROUP:ARTIFACT:VERSION[:TYPE:CLASSIFIER] into a POM that asks for those files and no others.
flat_pom() {
    local group artifact version type classifier
    echo '<project><modelVersion>4.0.0</modelVersion><groupId>sqarrow</groupId><artifactId>jars</artifactId>'
    echo '<version>0</version><packaging>pom</packaging><dependencies>'
    while IFS=: read -r group artifact version type classifier; do
        [[ $group && $group != '#'* ]] || continue
        echo "<dependency><groupId>$group</groupId><artifactId>$artifact</artifactId><version>$version</version>"
        echo "<type>${type:-jar}</type><classifier>$classifier</classifier>"
        echo '<exclusions><exclusion><groupId>*</groupId><artifactId>*</artifactId></exclusion></exclusions>'
        echo '</dependency>'
    done
    echo '</dependencies></project>'
}

# ensure_listed_jars DIRECTORY LIST: following the dependencies of Hive or HBase would take several times as long.
ensure_listed_jars() {
    local jars=$1 list=$2
    mkdir -p "$CACHE"
    (
        # Two servers may want the same directory.
        flock 7
        flat_pom <"$list" >"$jars.xml"
        ensure_jars "$jars" "$jars.xml"
    ) 7>"$jars.lock"
}

# write_program FILE COMMAND...: writes a script that runs the command, with its own arguments added.
write_program() {
    local file=$1
    shift
    mkdir -p "${file%/*}"
    printf '#!/usr/bin/env bash\nexec %s"$@"\n' "$(printf '%q ' "$@")" >"$file"
    chmod +x "$file"
}

# Prints a Java option under which this host is "localhost", at 127.0.0.1, and no name is looked up elsewhere.
only_localhost() {
    echo "127.0.0.1 localhost $HOSTNAME" >"$1/hosts"
    echo "-Djdk.net.hosts.file=$1/hosts"
}
